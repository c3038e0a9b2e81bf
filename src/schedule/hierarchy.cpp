#include "schedule/hierarchy.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "base/units.hpp"

namespace ringway::schedule {
namespace {

/// Each group is a list of its ranks, or of its members.
using Groups = std::vector<std::vector<int>>;

/// Splits each group into the ranks that have equal labels.
Groups refine(const Groups& groups, std::span<const int> labels) {
  Groups parts;
  for (const std::vector<int>& group : groups) {
    std::map<int, std::size_t> part_of_label;
    for (const int rank : group) {
      const auto [entry, is_new] = part_of_label.emplace(labels[rank], parts.size());
      if (is_new) parts.emplace_back();
      parts[entry->second].push_back(rank);
    }
  }
  return parts;
}

std::pair<int, int> fewest_and_most(const Groups& groups) {
  const auto [fewest, most] = std::ranges::minmax_element(groups, {}, &std::vector<int>::size);
  return {static_cast<int>(fewest->size()), static_cast<int>(most->size())};
}

}  // namespace

/// Small groups need fewer messages. But ranks that share CPUs lose more by each turn between
/// groups.
Hierarchy::Hierarchy(const Placement& placement, bool by_cpu)
    : max_members_after_cut_(placement.cpus().empty() ? kMaxGroupMembers / 2 : kMaxGroupMembers) {
  std::vector<Groups> partitions(1);  // The coarsest comes first.
  for (int host = 0; host < placement.hosts(); ++host) {
    partitions[0].emplace_back(placement.ranks_on(host).begin(), placement.ranks_on(host).end());
  }
  for (const Placement::Level& level : placement.levels()) {
    Groups parts = refine(partitions.back(), level);
    const auto [fewest, most] = fewest_and_most(parts);
    if (parts.size() > partitions.back().size() && fewest > 1 && 2 * fewest >= most) {
      partitions.push_back(std::move(parts));
    }
  }
  if (by_cpu) {
    const Groups cpus = refine(partitions.back(), placement.cpus());
    if (cpus.size() == partitions.back().size()) partitions.pop_back();
    add_tier(cpus, /*may_cut=*/false);
  }
  for (; !partitions.empty(); partitions.pop_back()) add_tier(partitions.back());
}

/// `groups` lists ranks. If a group would have too many members, another tier is put below it.
void Hierarchy::add_tier(const Groups& groups, bool may_cut) {
  Tier tier;
  for (const std::vector<int>& ranks : groups)
    tier.group_of_rank.resize(tier.group_of_rank.size() + ranks.size());
  const auto member_of = [&](int rank) {
    return tiers_.empty() ? rank : tiers_.back().group_of_rank[rank];
  };
  std::vector<int> position(tier.group_of_rank.size(),
                            -1);  // A member has this index in its group.
  for (int group = 0; const std::vector<int>& ranks : groups) {
    std::vector<int>& members = tier.members.emplace_back();
    for (const int rank : ranks) {
      tier.group_of_rank[rank] = group;
      if (position[member_of(rank)] >= 0) continue;
      position[member_of(rank)] = static_cast<int>(members.size());
      members.push_back(member_of(rank));
    }
    ++group;
  }
  std::tie(tier.fewest_members, tier.most_members) = fewest_and_most(tier.members);
  if (!may_cut || tier.most_members <= kMaxGroupMembers) return tiers_.push_back(std::move(tier));

  std::vector<int> labels(position.size());
  for (std::size_t rank = 0; rank < labels.size(); ++rank) {
    const std::size_t members = tier.members[tier.group_of_rank[rank]].size();
    const std::size_t parts = divide_up(members, max_members_after_cut_);
    labels[rank] = static_cast<int>(position[member_of(static_cast<int>(rank))] * parts / members);
  }
  add_tier(refine(groups, labels));
  add_tier(groups);
}

}  // namespace ringway::schedule
