#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bootstrap/peer_info.hpp"
#include "bootstrap/settings.hpp"
#include "exec/program.hpp"
#include "plan/choice.hpp"

namespace ringway::exec {

/// How the whole job loads its machines. A subgroup inherits it, since the other ranks still run.
struct Load {
  bool oversubscribed_anywhere = false;  ///< Whether some ranks take turns on a core.
  bool oversubscribed_here = false;
  std::size_t ranks_here = 1;

  static Load of(std::span<const bootstrap::PeerInfo> peer_infos, int rank);
};

/// What follows from the cards: who shares memory with whom, and how large messages are.
struct Layout {
  Layout(std::span<const bootstrap::PeerInfo> peer_infos, int rank,
         const bootstrap::Settings& settings, const Load& load);

  [[nodiscard]] bool share_memory(int rank, int other) const {
    return conditions.shared_memory && hosts->location(rank).host == hosts->location(other).host;
  }

  std::shared_ptr<const schedule::Placement> hosts;
  /// What schedules are made for: `hosts`, unless ranks must stay in the order of their numbers.
  std::shared_ptr<const schedule::Placement> order;
  plan::SelectionInputs conditions;
  std::vector<int> neighbours;  ///< The ranks that share this one's memory, itself included.
  RankContext context;
};

}  // namespace ringway::exec
