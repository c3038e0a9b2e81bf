#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/choice.hpp"
#include "runtime/card.hpp"
#include "runtime/program.hpp"
#include "runtime/settings.hpp"

namespace ringway {

/// How the whole job loads its machines. A subgroup inherits it, since the other ranks still run.
struct Load {
  bool crowded_anywhere = false;  ///< Whether some ranks take turns on a core.
  bool crowded_here = false;
  std::size_t ranks_here = 1;

  static Load of(std::span<const Card> cards, int rank);
};

/// What follows from the cards: who shares memory with whom, and how large messages are.
struct Layout {
  Layout(std::span<const Card> cards, int rank, const Settings& settings, const Load& load);

  [[nodiscard]] bool share_memory(int rank, int other) const {
    return conditions.shared_memory && hosts->seat(rank).host == hosts->seat(other).host;
  }

  std::shared_ptr<const Placement> hosts;
  /// What schedules are made for: `hosts`, unless ranks must stay in the order of their numbers.
  std::shared_ptr<const Placement> order;
  Conditions conditions;
  std::vector<int> neighbours;  ///< The ranks that share this one's memory, itself included.
  Station station;
};

}  // namespace ringway
