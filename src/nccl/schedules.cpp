#include "nccl/schedules.hpp"

#include <algorithm>
#include <memory>

#include "schedule/algorithms.hpp"
#include "schedule/pattern.hpp"

namespace ringway::nccl {
namespace {

/// A `ReductionTree` together with each participant's children and depth.
struct IndexedTree {
  std::vector<int> parents;
  std::vector<std::vector<int>> children;
  std::vector<int> depths;
  std::vector<bool> is_head;

  explicit IndexedTree(const ReductionTree& tree)
      : parents(tree.parents),
        children(parents.size()),
        depths(parents.size()),
        is_head(parents.size()) {
    std::vector<int> downward;
    for (int me = 0; me < std::ssize(parents); ++me)
      (parents[me] == schedule::kNobody ? downward : children[parents[me]]).push_back(me);
    for (std::size_t next = 0; next < downward.size(); ++next) {
      const int me = downward[next];
      for (const int child : children[me]) {
        depths[child] = depths[me] + 1;
        downward.push_back(child);
      }
    }
    for (const int head : tree.heads) is_head[head] = true;
  }
};

/// Makes the steps of all trees. Each hop works two slices behind the hop before it, so that no
/// step waits for a round trip.
class TreeSteps {
 public:
  TreeSteps(int ranks, const std::vector<ReductionTree>& channels)
      : ranks_(ranks), trees_(channels.begin(), channels.end()) {
    for (const IndexedTree& tree : trees_) {
      height_ = std::max(height_, std::ranges::max(tree.depths));
      for (const auto& children : tree.children)
        widest_ = std::max<int>(widest_, children.size() + 1);
    }
  }

  [[nodiscard]] schedule::Shape shape() const {
    return {.pieces = static_cast<int>(trees_.size()),
            .footprint = widest_,
            .max_lag = lag_down(height_)};
  }

  [[nodiscard]] std::vector<schedule::Step> steps(int me) const {
    std::vector<schedule::Step> all;
    for (int channel = 0; channel < std::ssize(trees_); ++channel) {
      const IndexedTree& tree = trees_[channel];
      if (me >= ranks_ && tree.children[me].empty()) continue;
      const auto add = [&](std::vector<schedule::Operand> sources,
                           std::vector<schedule::Operand> targets, int lag) {
        all.push_back({{channel}, std::move(sources), std::move(targets), {}, lag, channel});
      };
      const int depth = tree.depths[me];
      const int parent = tree.parents[me];
      std::vector<schedule::Operand> sums;
      std::vector<schedule::Operand> copies;
      if (me < ranks_) copies.push_back(schedule::kOutput);
      if (tree.is_head[me]) {
        add({schedule::kInput},
            {schedule::message(switch_below(tree, me), schedule::Form::original)},
            lag_up(depth + 2));
      } else if (me < ranks_) {
        sums.push_back(schedule::kInput);
      } else if (parent != schedule::kNobody && tree.is_head[parent]) {
        sums.push_back(schedule::message(parent, schedule::Form::original));
      }
      for (const int child : tree.children[me]) {
        sums.push_back(schedule::message(child, schedule::Form::partial));
        copies.push_back(schedule::message(child, schedule::Form::result));
      }
      if (parent == schedule::kNobody) {
        add(sums, copies, lag_up(0));
      } else {
        add(sums, {schedule::message(parent, schedule::Form::partial)}, lag_up(depth));
        add({schedule::message(parent, schedule::Form::result)}, copies, lag_down(depth));
      }
    }
    return all;
  }

 private:
  [[nodiscard]] int switch_below(const IndexedTree& tree, int head) const {
    return *std::ranges::lower_bound(tree.children[head], ranks_);
  }
  [[nodiscard]] int lag_up(int depth) const { return 2 * (height_ - depth); }
  [[nodiscard]] int lag_down(int depth) const { return 2 * (height_ + depth); }

  int ranks_;
  std::vector<IndexedTree> trees_;
  int height_ = 0;
  int widest_ = 1;
};

/// Member 0 is the root. The others are in order from left to right, each at the height of its
/// lowest set bit. So the odd members are the leaves.
int parent_by_bits(int member, int members) {
  if (member == 0) return schedule::kNobody;
  const int bit = member & -member;
  const int above = (member ^ bit) | (2 * bit);
  return above < members ? above : member ^ bit;
}

}  // namespace

schedule::Schedule rings_schedule(Collective collective, std::vector<std::vector<int>> orders,
                                  int root) {
  std::vector<schedule::Schedule> rings;
  for (std::vector<int>& order : orders) {
    const auto placement = std::make_shared<const schedule::Placement>(
        std::vector<std::vector<int>>{std::move(order)});
    rings.push_back(schedule::make_schedule(collective, {Algorithm::ring}, placement, root));
  }
  schedule::Schedule all = rings.front();
  const int pieces = all.shape.pieces;
  all.shape.pieces *= static_cast<int>(rings.size());
  for (const schedule::Schedule& ring : std::span{rings}.subspan(1))
    all.owners.insert(all.owners.end(), ring.owners.begin(), ring.owners.end());
  all.steps = [pieces, rings = std::move(rings)](int rank) {
    std::vector<schedule::Step> steps;
    for (int channel = 0; channel < std::ssize(rings); ++channel) {
      for (schedule::Step& step : rings[channel].steps(rank)) {
        step.channel = channel;
        step.pieces.first += channel * pieces;
        step.repeat.within.first += channel * pieces;
        steps.push_back(std::move(step));
      }
    }
    return steps;
  };
  return all;
}

schedule::Schedule trees_schedule(int ranks, const std::vector<ReductionTree>& channels) {
  const auto trees = std::make_shared<const TreeSteps>(ranks, channels);
  return {.ranks = ranks,
          .switches = static_cast<int>(channels.front().parents.size()) - ranks,
          .shape = trees->shape(),
          .steps = [trees](int participant) { return trees->steps(participant); }};
}

std::vector<int> double_tree_parents(int members, bool second) {
  // The second tree mirrors the first. If the number of members is odd, it is the first tree
  // shifted by one.
  const auto member_at = [&](int place) {
    if (!second || place == schedule::kNobody) return place;
    return members % 2 == 0 ? members - 1 - place : (place + 1) % members;
  };
  std::vector<int> parents(members);
  for (int place = 0; place < members; ++place)
    parents[member_at(place)] = member_at(parent_by_bits(place, members));
  return parents;
}

}  // namespace ringway::nccl
