// The nested groups in which a two-level schedule works inside the hosts.
//
// The *members* of a group are ranks on tier 0, and groups of the tier below on any other tier. The
// groups of the highest tier are the hosts. A tier below that comes from a level of the placement,
// or from cutting up groups that would have too many members.
#pragma once

#include <vector>

#include "schedule/placement.hpp"

namespace ringway::schedule {

/// No group has more members than this, unless they share a CPU. The members of a group all
/// exchange messages with each other, so this bounds the messages of a rank on each tier.
inline constexpr int kMaxGroupMembers = 32;

class Hierarchy {
 public:
  struct Tier {
    std::vector<std::vector<int>> members;  ///< The index is the group.
    std::vector<int> group_of_rank;
    int fewest_members = 0;
    int most_members = 0;
  };

  /// A level is left out if it groups nothing, or if one of its parts has fewer than half the ranks
  /// of another. The smallest part would then decide over how many ranks the work is spread.
  /// With `by_cpu`, the lowest groups are the ranks of each of the placement's CPUs, however many.
  explicit Hierarchy(const Placement& placement, bool by_cpu = false);

  /// The lowest tier comes first. There is at least one.
  [[nodiscard]] const std::vector<Tier>& tiers() const { return tiers_; }

 private:
  void add_tier(const std::vector<std::vector<int>>& groups, bool may_cut = true);

  std::size_t max_members_after_cut_;
  std::vector<Tier> tiers_;
};

}  // namespace ringway::schedule
