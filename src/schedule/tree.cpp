// The tree pattern. The members form a balanced binary tree, in order from left to right, so that
// each subtree covers a range of members and a range of blocks.
#include <bit>

#include "schedule/pattern.hpp"

namespace ringway::schedule {
namespace {

/// A subtree is a range of positions. The middle position is at its top.
struct Subtree {
  int first;
  int end;

  [[nodiscard]] int size() const { return end - first; }
  [[nodiscard]] int top() const { return first + (size() / 2); }
  [[nodiscard]] Subtree left() const { return {first, top()}; }
  [[nodiscard]] Subtree right() const { return {top() + 1, end}; }
};

/// Knows one member's place in the tree. Positions are member numbers, rotated so that `root` is at
/// the top.
class TreeMember {
 public:
  TreeMember(Team team, int root) : team_(team), rotation_(root - (team.size() / 2)) {
    const int position = team.wrap(team.me - rotation_);
    for (mine_ = {0, team.size()}; mine_.top() != position; ++depth_) {
      parent_ = mine_.top();
      mine_ = position < parent_ ? mine_.left() : mine_.right();
    }
  }
  explicit TreeMember(Team team) : TreeMember(team, team.size() / 2) {}

  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] bool is_root() const { return depth_ == 0; }
  [[nodiscard]] Subtree mine() const { return mine_; }
  [[nodiscard]] Operand parent(Form form) const { return team_.at(parent_ + rotation_, form); }
  [[nodiscard]] Operand top_of(Subtree tree, Form form) const {
    return team_.at(tree.top() + rotation_, form);
  }
  [[nodiscard]] std::vector<Subtree> children() const {
    std::vector<Subtree> both{mine_.left(), mine_.right()};
    std::erase_if(both, [](Subtree tree) { return tree.size() == 0; });
    return both;
  }

  /// The root puts the reduction of all members in `to`.
  void reduce_up(ScheduleBuilder& builder, Pieces all, Operand from, Operand to) const {
    const auto sent_by = [&](Subtree tree) { return tree.size() == 1 ? from.form : Form::partial; };
    std::vector<Operand> sources{from};
    for (const Subtree child : children()) {
      const auto side = child.first == mine_.first ? sources.begin() : sources.end();
      sources.insert(side, top_of(child, sent_by(child)));
    }
    builder.add({all, sources, {is_root() ? to : parent(sent_by(mine_))}});
  }

  void copy_down(ScheduleBuilder& builder, Pieces all, int lag) const {
    Step step{.pieces = all, .sources = {kOutput}, .lag = lag};
    if (!is_root()) {
      step.sources = {parent(Form::result)};
      step.targets = {kOutput};
    }
    for (const Subtree child : children()) step.targets.push_back(top_of(child, Form::result));
    builder.add(step);
  }

 private:
  Team team_;
  int rotation_;
  Subtree mine_{};
  int parent_ = 0;
  int depth_ = 0;
};

class TreePattern final : public Pattern {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    const int pieces = has_blocks(collective) ? members : 1;
    const int height = std::bit_width(static_cast<unsigned>(members)) - 1;
    const bool round_trip = !has_root(collective) && !has_blocks(collective);
    return {.pieces = pieces,
            .widest_message = pieces,
            .footprint = 2 * pieces,
            .max_lag = round_trip ? lag_at(height) : 0};
  }

  void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const override {
    const TreeMember node(team);
    node.reduce_up(builder, all, from, kOutput);
    node.copy_down(builder, all, lag_at(node.depth()));
  }

  void reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
              int root) const override {
    TreeMember(team, root).reduce_up(builder, all, from, kOutput);
  }

  void broadcast(ScheduleBuilder& builder, Team team, Pieces all, int root) const override {
    TreeMember(team, root).copy_down(builder, all, 0);
  }

  void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      Operand to) const override {
    const TreeMember node(team);
    node.reduce_up(builder, all, from, kScratch);
    if (!node.is_root()) {
      builder.copy(blocks_of(team, all, node.mine()), node.parent(Form::partial), kScratch);
    }
    for (const Subtree child : node.children()) {
      builder.copy(blocks_of(team, all, child), kScratch, node.top_of(child, Form::partial));
    }
    builder.copy(all.part(team.me, team.size()), kScratch, to);
  }

  void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const override {
    const TreeMember node(team);
    const auto copy_outside = [&](Subtree tree, Operand from, Operand to) {
      builder.copy(blocks_of(team, all, {0, tree.first}), from, to);
      builder.copy(blocks_of(team, all, {tree.end, team.size()}), from, to);
    };
    for (const Subtree child : node.children()) {
      builder.copy(blocks_of(team, all, child), node.top_of(child, Form::result), kOutput);
    }
    if (!node.is_root()) {
      builder.copy(blocks_of(team, all, node.mine()), kOutput, node.parent(Form::result));
      copy_outside(node.mine(), node.parent(Form::result), kOutput);
    }
    for (const Subtree child : node.children()) {
      copy_outside(child, kOutput, node.top_of(child, Form::result));
    }
  }

 private:
  /// At each level a slice takes one hop up and one hop down. Later slices go up in the meantime.
  static int lag_at(int depth) { return 2 * depth; }

  static Pieces blocks_of(Team team, Pieces all, Subtree tree) {
    const int width = all.count / team.size();
    return {all.first + (tree.first * width), tree.size() * width};
  }
};

}  // namespace

const Pattern& tree_pattern() {
  static const TreePattern kPattern;
  return kPattern;
}

}  // namespace ringway::schedule
