// What ECMP's luck does to a job.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

struct Draws {
  struct Draw {
    double seconds;
    std::uint64_t seed;
    auto operator<=>(const Draw&) const = default;
  };

  int flows;
  std::vector<Draw> sorted;

  /// Of an even number, the slower of the two in the middle.
  [[nodiscard]] Draw median() const { return sorted[sorted.size() / 2]; }
};

/// Runs the job with the seeds from 0 up. If `seeds` is 0 they are as many as a few seconds allow.
Draws draw_hashes(const fabric::Cluster& cluster, const Job& job, simulate::Manner manner,
                  int flows, int seeds);

}  // namespace ringway::plan
