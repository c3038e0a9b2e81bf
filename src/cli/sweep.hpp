// Measures a collective over a range of sizes, types and operations, for `ringway bench`.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <ringway/communicator.hpp>

#include "base/collective.hpp"
#include "base/units.hpp"

namespace ringway::cli {

struct Sweep {
  /// Says how the ranks' times are combined. The values are those of nccl-tests' -a.
  enum class OverRanks : int { first, mean, minimum, maximum };  // NOLINT(performance-enum-size)

  Collective collective;           ///< `send` stands for a ring of sends and receives.
  std::vector<std::size_t> sizes;  ///< The sizes increase.
  std::vector<std::pair<DataType, Op>> kinds{};
  int root;
  int calls;
  int warm_ups;
  int checks;
  OverRanks over_ranks;
  bool allocate;
  bool on_gpu;

  /// The compute that a training step overlaps with its collectives. See `simulate::Overlap`.
  struct Compute {
    Duration time;
    int buckets;
    bool sleeps;
  };
  std::optional<Compute> compute{};

  /// Throws unless the sweep can run on `ranks` ranks, of which `ranks_here` are on this host.
  void check(int ranks, int ranks_here) const;
};

/// Every rank must call this, and rank 0 prints the results. Returns true if no element was wrong.
bool run_sweep(Communicator& world, const Sweep& sweep, bool json);

}  // namespace ringway::cli
