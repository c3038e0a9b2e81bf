// The schedules that NCCL runs. Each channel has an equal part of the data, and reduces in the
// elements' own type.
#pragma once

#include <vector>

#include "schedule/schedule.hpp"

namespace ringway::nccl {

/// `orders` lists the ranks for each channel.
schedule::Schedule rings_schedule(Collective collective, std::vector<std::vector<int>> orders,
                                  int root = 0);

/// One channel of an all-reduce that is summed up a tree and copied down again.
struct Branching {
  /// By participant; `kNobody` for the root, and for a switch that takes no part.
  std::vector<int> parents;
  /// Ranks whose input goes down to their first child, a switch, to come back in its sum.
  std::vector<int> heads{};
};

schedule::Schedule trees_schedule(int ranks, const std::vector<Branching>& channels);

/// The parents in the first or the second of two binary trees. A member that has two children in
/// one has none in the other.
std::vector<int> double_tree_parents(int members, bool second);

}  // namespace ringway::nccl
