// The measurement behind `ringway bench`.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <ringway/communicator.hpp>

#include "base/collective.hpp"
#include "base/units.hpp"

namespace ringway::cli {

struct Sweep {
  enum class OverRanks : int { first, mean, least, most };  // NOLINT(performance-enum-size)

  Collective collective;           ///< `send` stands for a ring of sends and receives.
  std::vector<std::size_t> sizes;  ///< Increasing.
  std::vector<std::pair<DataType, Op>> kinds{};
  int root;
  int calls;
  int warm_ups;
  int checks;
  OverRanks over_ranks;
  bool allocate;
  bool on_gpu;

  /// Work that a step of training does beside its collectives. See `simulate::Overlap`.
  struct Compute {
    Duration time;
    int buckets;
    bool sleeps;
  };
  std::optional<Compute> compute{};

  /// Throws unless it suits a job of `ranks`, of which `ranks_here` are on this machine.
  void check(int ranks, int ranks_here) const;
};

/// Collective. Rank 0 prints. Returns whether all results were right.
bool run_sweep(Communicator& world, const Sweep& sweep, bool json);

}  // namespace ringway::cli
