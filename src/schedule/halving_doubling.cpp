// Exchanges along the edges of a hypercube, nearest partner first, which reduces in the order of
// `left_operands`. When the team is no power of two, its first members pair up, and the second of
// each pair is a *guest*: it hands its data to the first and waits for the result.
#include <algorithm>
#include <bit>
#include <ranges>

#include "schedule/pattern.hpp"

namespace ringway::schedule {
namespace {

class Cube {
 public:
  explicit Cube(int members)
      : corners_(static_cast<int>(std::bit_floor(static_cast<unsigned>(members)))),
        pairs_(members - corners_) {}

  [[nodiscard]] int corners() const { return corners_; }
  [[nodiscard]] bool is_pair(int corner) const { return corner < pairs_; }
  [[nodiscard]] int member_at(int corner) const { return corner + std::min(corner, pairs_); }
  [[nodiscard]] int corner_of(int member) const { return std::max(member / 2, member - pairs_); }

  /// How many members sit at the corners that agree with `corner` below `bit`.
  [[nodiscard]] int members_like(int corner, int bit) const {
    return (corners_ / bit) + ((pairs_ + bit - 1 - (corner % bit)) / bit);
  }

 private:
  int corners_;
  int pairs_;
};

/// One member's steps.
class Walk {
 public:
  /// With `by_member` each member has a share of `all`; otherwise each corner has.
  Walk(ScheduleBuilder& builder, Team team, Pieces all, bool by_member)
      : builder_(builder),
        team_(team),
        cube_(team.size()),
        corner_(cube_.corner_of(team.me)),
        all_(all),
        mine_(all) {
    const int width = all.count / team.size();
    for (int bit = 1; bit < cube_.corners(); bit *= 2) {
      const int low =
          by_member ? width * cube_.members_like(corner_ & ~bit, 2 * bit) : mine_.count / 2;
      Pieces given{mine_.first + low, mine_.count - low};
      mine_.count = low;
      if ((corner_ & bit) != 0) std::swap(mine_, given);
      edges_.push_back({.bit = bit, .kept = mine_, .given = given});
    }
  }

  [[nodiscard]] bool is_pair() const { return cube_.is_pair(corner_); }
  [[nodiscard]] bool is_guest() const { return cube_.member_at(corner_) != team_.me; }
  /// The other member of this one's pair.
  [[nodiscard]] Operand mate(Form form) const { return team_.at(team_.me ^ 1, form); }
  /// Of a pair's two shares.
  [[nodiscard]] Pieces own_block() const { return mine_.part(team_.me % 2, 2); }
  [[nodiscard]] Pieces mates_share() const { return mine_.part(1 - (team_.me % 2), 2); }

  /// Reduces along every edge: the kept half each time, or with `halve` off everything.
  void reduce(Operand from, Operand to, bool halve) {
    if (is_guest()) return builder_.copy(all_, from, mate(from.form));
    if (edges_.empty()) return builder_.copy(all_, from, to);
    Operand held = from;
    if (is_pair()) {
      builder_.add({all_, {from, mate(from.form)}, {kScratch}});
      held = kScratch;
    }
    for (const Edge& edge : edges_) {
      const bool untouched = edge.bit == 1 && !cube_.is_pair(corner_ ^ 1);
      std::vector sources{held, across(edge, untouched ? from.form : Form::partial)};
      if ((corner_ & edge.bit) != 0) std::swap(sources[0], sources[1]);
      builder_.copy(halve ? edge.given : all_, held, across(edge, held.form));
      held = &edge == &edges_.back() ? to : kScratch;
      builder_.add({halve ? edge.kept : all_, sources, {held}});
    }
  }

  void gather() {
    if (is_guest()) return;
    for (const auto& edge : edges_ | std::views::reverse) {
      builder_.copy(edge.kept, kOutput, across(edge, Form::result));
      builder_.copy(edge.given, across(edge, Form::result), kOutput);
    }
  }

  void share_with_guest(Pieces pieces) {
    if (is_guest()) {
      builder_.copy(pieces, mate(Form::result), kOutput);
    } else if (is_pair()) {
      builder_.copy(pieces, kOutput, mate(Form::result));
    }
  }

 private:
  struct Edge {
    int bit;
    Pieces kept;
    Pieces given;
  };

  [[nodiscard]] Operand across(const Edge& edge, Form form) const {
    return team_.at(cube_.member_at(corner_ ^ edge.bit), form);
  }

  ScheduleBuilder& builder_;
  Team team_;
  Cube cube_;
  int corner_;
  Pieces all_;
  Pieces mine_;
  std::vector<Edge> edges_;
};

class HalvingDoubling : public Pattern {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    if (collective == Collective::broadcast) return {};
    const int corners = Cube(members).corners();
    const int pieces = has_blocks(collective) || has_root(collective) ? members : corners;
    return {.pieces = pieces,
            .widest_message = members == corners ? std::max(1, pieces / 2) : pieces,
            .footprint = pieces};
  }

  /// Halving by the lowest bit first leaves the corners in bit-reversed order.
  [[nodiscard]] std::vector<int> owners(int members) const override {
    const Cube cube(members);
    std::vector<int> order;
    for (int index = 0; index < cube.corners(); ++index) {
      int corner = 0;
      for (int bit = 1; bit < cube.corners(); bit *= 2) corner = (2 * corner) + (index / bit % 2);
      order.push_back(cube.member_at(corner));
      if (cube.is_pair(corner)) order.push_back(order.back() + 1);
    }
    return order;
  }

  void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const override {
    Walk walk(builder, team, all, /*by_member=*/false);
    walk.reduce(from, kOutput, /*halve=*/true);
    walk.gather();
    walk.share_with_guest(all);
  }

  void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      Operand to) const override {
    Walk walk(builder, team, all, /*by_member=*/true);
    walk.reduce(from, walk.is_pair() ? kScratch : to, /*halve=*/true);
    if (walk.is_guest()) {
      builder.copy(walk.own_block(), walk.mate(Form::partial), to);
    } else if (walk.is_pair()) {
      builder.copy(walk.mates_share(), kScratch, walk.mate(Form::partial));
      builder.copy(walk.own_block(), kScratch, to);
    }
  }

  void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const override {
    Walk walk(builder, team, all, /*by_member=*/true);
    if (!walk.is_pair()) return walk.gather();
    const Pieces guests = walk.is_guest() ? walk.own_block() : walk.mates_share();
    if (walk.is_guest()) {
      builder.copy(guests, kOutput, walk.mate(Form::result));
    } else {
      builder.copy(guests, walk.mate(Form::result), kOutput);
    }
    walk.gather();
    walk.share_with_guest({all.first, guests.first - all.first});
    walk.share_with_guest({guests.end(), all.end() - guests.end()});
  }

  /// The members that have the data double in each step.
  void broadcast(ScheduleBuilder& builder, Team team, Pieces all, int root) const override {
    const int distance = team.wrap(team.me - root);
    for (int reach = 1; reach < team.size(); reach *= 2) {
      if (distance < reach && distance + reach < team.size()) {
        builder.copy(all, kOutput, team.at(team.me + reach, Form::result));
      } else if (distance >= reach && distance < 2 * reach) {
        builder.copy(all, team.at(team.me - reach, Form::result), kOutput);
      }
    }
  }
};

/// All-reduces the whole vector along every edge: half the steps, for small data.
class RecursiveDoubling final : public HalvingDoubling {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    if (!has_blocks(collective) && !has_root(collective)) return {};
    return HalvingDoubling::shape(collective, members);
  }

  void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const override {
    Walk walk(builder, team, all, /*by_member=*/false);
    walk.reduce(from, kOutput, /*halve=*/false);
    walk.share_with_guest(all);
  }
};

}  // namespace

const Pattern& halving_doubling_pattern() {
  static const HalvingDoubling kPattern;
  return kPattern;
}

const Pattern& recursive_doubling_pattern() {
  static const RecursiveDoubling kPattern;
  return kPattern;
}

}  // namespace ringway::schedule
