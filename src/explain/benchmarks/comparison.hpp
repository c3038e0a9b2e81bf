// Compares two logs of the same test, and finds the sizes at which the later log is slower.
#pragma once

#include <vector>

#include "explain/benchmarks/measurement.hpp"
#include "explain/finding.hpp"

namespace ringway::explain::benchmarks {

struct Comparison : Finding {
  struct Size {
    std::size_t bytes;
    double slowdown;  ///< The later time over the earlier time, from each row's better timing.
  };
  /// A run of neighbouring sizes that all changed in the same direction.
  struct Range {
    std::size_t from_bytes;
    std::size_t to_bytes;
    Size extreme;  ///< This size changed the most.
  };

  Measurement before;
  Measurement after;
  std::vector<Size> sizes{};
  std::vector<Range> regressed{};
  std::vector<Range> improved{};
};

/// Compares the tables that have the same collective, ranks, type and reduction, and at least one
/// size in common. Several tables of one test are matched in their order.
std::vector<Comparison> compare(const std::vector<Measurement>& before,
                                const std::vector<Measurement>& after);

}  // namespace ringway::explain::benchmarks
