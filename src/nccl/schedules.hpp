// The schedules that NCCL runs. Each channel carries an equal part of the data, and reduces in the
// type of the elements.
#pragma once

#include <vector>

#include "schedule/schedule.hpp"

namespace ringway::nccl {

/// Returns one ring for each channel. `orders` lists the ranks of each ring.
schedule::Schedule rings_schedule(Collective collective, std::vector<std::vector<int>> orders,
                                  int root = 0);

/// One channel of an all-reduce, which reduces up a tree and broadcasts down again.
struct ReductionTree {
  /// Each participant has its parent here. The root has `kNobody`, and so has a switch that takes
  /// no part.
  std::vector<int> parents;
  /// A head is a rank whose child is a switch. Its input goes down to that switch, and comes back
  /// as a part of the switch's sum.
  std::vector<int> heads{};
};

/// Participants from `ranks` up are switches.
schedule::Schedule trees_schedule(int ranks, const std::vector<ReductionTree>& channels);

/// Returns the parents in the first or the second of two binary trees. With an even number of
/// members, a member that has two children in one tree has none in the other.
std::vector<int> double_tree_parents(int members, bool second);

}  // namespace ringway::nccl
