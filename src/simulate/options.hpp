// The settings of one simulation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ringway::simulate {

struct SimulationOptions {
  std::uint64_t seed = 0;  ///< The seed changes the ECMP hash.
  /// A ring, or a pipeline, that takes more work than this is extrapolated from two shorter runs.
  /// The unit is that of `Outcome::work`.
  std::size_t max_work_on_repeats = 400'000;
  std::size_t max_work_on_slices = 3'000'000;
  /// The slices of a lockstep operation are merged until it has about this many messages.
  std::size_t max_lockstep_messages = 4'000;
};

}  // namespace ringway::simulate
