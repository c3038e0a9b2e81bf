// What ECMP's luck does to a job.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

struct EcmpSamples {
  struct Sample {
    double seconds;
    std::uint64_t seed;
    auto operator<=>(const Sample&) const = default;
  };

  int flows;
  std::vector<Sample> sorted;

  /// Of an even number, the slower of the two in the middle.
  [[nodiscard]] Sample median() const { return sorted[sorted.size() / 2]; }
};

/// Runs the job with the seeds from 0 up. If `seeds` is 0 they are as many as a few seconds allow.
EcmpSamples sample_ecmp(const fabric::Cluster& cluster, const Job& job,
                        simulate::SimulationOptions options, int flows, int seeds);

}  // namespace ringway::plan
