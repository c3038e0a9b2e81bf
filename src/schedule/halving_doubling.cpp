// The halving-doubling and recursive-doubling patterns. The members sit at the corners of a
// hypercube and exchange data along its edges, nearest partner first, which reduces in the order of
// `left_operands`.
//
// If the size of the team is not a power of two, its first members share corners in pairs. The
// second member of a pair is the *extra* member: it sends its data to the first and waits for the
// result.
#include <algorithm>
#include <bit>
#include <ranges>

#include "schedule/pattern.hpp"

namespace ringway::schedule {
namespace {

/// Maps members to corners. The first `members - corners()` corners each hold a pair.
class Hypercube {
 public:
  explicit Hypercube(int members)
      : corners_(static_cast<int>(std::bit_floor(static_cast<unsigned>(members)))),
        pairs_(members - corners_) {}

  [[nodiscard]] int corners() const { return corners_; }
  [[nodiscard]] bool has_pair(int corner) const { return corner < pairs_; }
  [[nodiscard]] int member_at(int corner) const { return corner + std::min(corner, pairs_); }
  [[nodiscard]] int corner_of(int member) const { return std::max(member / 2, member - pairs_); }

  /// Returns how many members sit at the corners whose bits below `bit` equal those of `corner`.
  [[nodiscard]] int members_matching(int corner, int bit) const {
    return (corners_ / bit) + ((pairs_ + bit - 1 - (corner % bit)) / bit);
  }

 private:
  int corners_;
  int pairs_;
};

/// Makes the steps of one member.
class HypercubeMember {
 public:
  /// With `block_per_member`, `all` has one block for each member. Otherwise it has one block for
  /// each corner.
  HypercubeMember(ScheduleBuilder& builder, Team team, Pieces all, bool block_per_member)
      : builder_(builder),
        team_(team),
        cube_(team.size()),
        corner_(cube_.corner_of(team.me)),
        all_(all),
        mine_(all) {
    const int width = all.count / team.size();
    for (int bit = 1; bit < cube_.corners(); bit *= 2) {
      const int low = block_per_member ? width * cube_.members_matching(corner_ & ~bit, 2 * bit)
                                       : mine_.count / 2;
      Pieces sent{mine_.first + low, mine_.count - low};
      mine_.count = low;
      if ((corner_ & bit) != 0) std::swap(mine_, sent);
      edges_.push_back({.bit = bit, .kept = mine_, .sent = sent});
    }
  }

  [[nodiscard]] bool has_pair() const { return cube_.has_pair(corner_); }
  [[nodiscard]] bool is_extra() const { return cube_.member_at(corner_) != team_.me; }
  /// Returns the operand for the other member of this member's pair.
  [[nodiscard]] Operand pair_peer(Form form) const { return team_.at(team_.me ^ 1, form); }
  /// The corner of a pair ends with two blocks, one for each of its members.
  [[nodiscard]] Pieces own_block() const { return mine_.part(team_.me % 2, 2); }
  [[nodiscard]] Pieces pair_peer_block() const { return mine_.part(1 - (team_.me % 2), 2); }

  /// Reduces along every edge. With `halve` each exchange keeps half of the remaining pieces, and
  /// without it each exchange covers all pieces.
  void reduce(Operand from, Operand to, bool halve) {
    if (is_extra()) return builder_.copy(all_, from, pair_peer(from.form));
    if (edges_.empty()) return builder_.copy(all_, from, to);
    Operand held = from;
    if (has_pair()) {
      builder_.add({all_, {from, pair_peer(from.form)}, {kScratch}});
      held = kScratch;
    }
    for (const Edge& edge : edges_) {
      const bool peer_sends_input = edge.bit == 1 && !cube_.has_pair(corner_ ^ 1);
      std::vector sources{held, across(edge, peer_sends_input ? from.form : Form::partial)};
      if ((corner_ & edge.bit) != 0) std::swap(sources[0], sources[1]);
      builder_.copy(halve ? edge.sent : all_, held, across(edge, held.form));
      held = &edge == &edges_.back() ? to : kScratch;
      builder_.add({halve ? edge.kept : all_, sources, {held}});
    }
  }

  /// Undoes the halving: each exchange doubles the pieces that the member has in its output.
  void gather() {
    if (is_extra()) return;
    for (const auto& edge : edges_ | std::views::reverse) {
      builder_.copy(edge.kept, kOutput, across(edge, Form::result));
      builder_.copy(edge.sent, across(edge, Form::result), kOutput);
    }
  }

  /// Copies results from the first member of a pair to the extra member.
  void forward_to_extra(Pieces pieces) {
    if (is_extra()) {
      builder_.copy(pieces, pair_peer(Form::result), kOutput);
    } else if (has_pair()) {
      builder_.copy(pieces, kOutput, pair_peer(Form::result));
    }
  }

 private:
  struct Edge {
    int bit;
    Pieces kept;
    Pieces sent;
  };

  [[nodiscard]] Operand across(const Edge& edge, Form form) const {
    return team_.at(cube_.member_at(corner_ ^ edge.bit), form);
  }

  ScheduleBuilder& builder_;
  Team team_;
  Hypercube cube_;
  int corner_;
  Pieces all_;
  Pieces mine_;
  std::vector<Edge> edges_;
};

class HalvingDoubling : public Pattern {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    if (collective == Collective::broadcast) return {};
    const int corners = Hypercube(members).corners();
    const int pieces = has_blocks(collective) || has_root(collective) ? members : corners;
    return {.pieces = pieces,
            .widest_message = members == corners ? std::max(1, pieces / 2) : pieces,
            .footprint = pieces};
  }

  /// Halving by the lowest bit first leaves the corners in bit-reversed order.
  [[nodiscard]] std::vector<int> owners(int members) const override {
    const Hypercube cube(members);
    std::vector<int> order;
    for (int index = 0; index < cube.corners(); ++index) {
      int corner = 0;
      for (int bit = 1; bit < cube.corners(); bit *= 2) corner = (2 * corner) + (index / bit % 2);
      order.push_back(cube.member_at(corner));
      if (cube.has_pair(corner)) order.push_back(order.back() + 1);
    }
    return order;
  }

  void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const override {
    HypercubeMember member(builder, team, all, /*block_per_member=*/false);
    member.reduce(from, kOutput, /*halve=*/true);
    member.gather();
    member.forward_to_extra(all);
  }

  void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      Operand to) const override {
    HypercubeMember member(builder, team, all, /*block_per_member=*/true);
    member.reduce(from, member.has_pair() ? kScratch : to, /*halve=*/true);
    if (member.is_extra()) {
      builder.copy(member.own_block(), member.pair_peer(Form::partial), to);
    } else if (member.has_pair()) {
      builder.copy(member.pair_peer_block(), kScratch, member.pair_peer(Form::partial));
      builder.copy(member.own_block(), kScratch, to);
    }
  }

  void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const override {
    HypercubeMember member(builder, team, all, /*block_per_member=*/true);
    if (!member.has_pair()) return member.gather();
    const Pieces extra_block = member.is_extra() ? member.own_block() : member.pair_peer_block();
    if (member.is_extra()) {
      builder.copy(extra_block, kOutput, member.pair_peer(Form::result));
    } else {
      builder.copy(extra_block, member.pair_peer(Form::result), kOutput);
    }
    member.gather();
    member.forward_to_extra({all.first, extra_block.first - all.first});
    member.forward_to_extra({extra_block.end(), all.end() - extra_block.end()});
  }

  /// The number of members that have the data doubles in each step.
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

/// An all-reduce exchanges the whole vector along every edge. That takes half as many steps as
/// halving-doubling, which suits small data.
class RecursiveDoubling final : public HalvingDoubling {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    if (!has_blocks(collective) && !has_root(collective)) return {};
    return HalvingDoubling::shape(collective, members);
  }

  void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const override {
    HypercubeMember member(builder, team, all, /*block_per_member=*/false);
    member.reduce(from, kOutput, /*halve=*/false);
    member.forward_to_extra(all);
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
