// Samples a job's time under ECMP routing, where it depends on which flows the hash puts on one
// link.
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

  int flows;                   ///< Each connection had this many flows.
  std::vector<Sample> sorted;  ///< The fastest sample comes first.

  /// If the number of samples is even, this returns the slower of the two in the middle.
  [[nodiscard]] Sample median() const { return sorted[sorted.size() / 2]; }
};

/// Returns the entry with the lowest median. `all` must not be empty.
const EcmpSamples& fastest_of(const std::vector<EcmpSamples>& all);

/// Simulates the job with `seeds` seeds, from 0 up. If `seeds` is 0, it takes as many as a few
/// seconds allow.
EcmpSamples sample_ecmp(const fabric::Cluster& cluster, const Job& job,
                        simulate::SimulationOptions options, int flows, int seeds);

}  // namespace ringway::plan
