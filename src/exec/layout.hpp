// This header defines what a rank derives from the peer infos before its first call: which ranks
// share memory, whether cores are oversubscribed, and how long a message may be. All ranks reach
// the same conclusions.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bootstrap/peer_info.hpp"
#include "bootstrap/settings.hpp"
#include "exec/compiler.hpp"
#include "plan/choice.hpp"

namespace ringway::exec {

/// Says how the whole job loads its machines. A communicator made by `split` inherits its parent's
/// load, because the other ranks still run.
struct Load {
  /// A machine is oversubscribed if its ranks cannot each have a core of their own.
  bool oversubscribed_anywhere = false;
  bool oversubscribed_here = false;
  /// This rank shares a CPU quota that would run out if all its ranks kept their cores busy.
  bool throttled_here = false;
  std::size_t ranks_here = 1;
  std::size_t cpus_here = 1;  ///< Those ranks may run on this many CPUs in all.

  static Load of(std::span<const bootstrap::PeerInfo> peer_infos, int rank);
};

struct Layout {
  Layout(std::span<const bootstrap::PeerInfo> peer_infos, int rank,
         const bootstrap::Settings& settings, const Load& load);

  [[nodiscard]] bool share_memory(int rank, int other) const {
    return selection.shared_memory && hosts->location(rank).host == hosts->location(other).host;
  }

  std::shared_ptr<const schedule::Placement> hosts;
  /// Schedules are made for this placement. It is `hosts`, except that reproducible sums keep the
  /// ranks in the order of their numbers.
  std::shared_ptr<const schedule::Placement> order;
  plan::SelectionInputs selection;
  /// These ranks share this rank's memory, and include it. The index is the local rank.
  std::vector<int> neighbours;
  bool spans_numa_nodes = false;  ///< The neighbours are not all bound to the same NUMA node.
  RankContext context;
};

}  // namespace ringway::exec
