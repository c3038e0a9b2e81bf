// The data is cut into *columns*. In each group of the hierarchy, one rank is the *leader* of a
// column, and only the leader sends that column out of the group. So a byte leaves a cache, a
// socket or a host once for the whole group, and not once for each rank.
//
// A reduction goes up the tiers. On each tier, a team with one rank from each member of the group
// cuts its range of columns into blocks, and each block is reduced to one rank, its *owner*. Only
// the owners go on. They run the pattern between the top groups, and the results go down the same
// way. The top groups are the hosts or, on a single host, its largest parts.
//
// Patterns that do not cut the data are meant for small sizes, and get a single column. Ranks
// that share a CPU do not cut their range either: they would gain no parallel work, and each owner
// would need the CPU twice.
//
// If a host has more groups than cores, they may take turns, because many rings at once would push
// each other's slots out of the caches. Adjacent groups then form a *chain*. Each group carries on
// from the sums of the one before it, and only the last groups of the chains run the pattern.
#include "schedule/two_level.hpp"

#include <algorithm>

#include "schedule/direct.hpp"
#include "schedule/hierarchy.hpp"
#include "schedule/ring.hpp"

namespace ringway::schedule {
namespace {

class TwoLevel {
 public:
  TwoLevel(Collective collective, Method method, const Placement& placement, int root)
      : collective_(collective),
        between_(&pattern_of(method.pattern)),
        rings_inside_(method.rings > 0 && placement.hosts() == 1),
        second_leads_(method.second_leads),
        root_(root),
        crosses_network_(placement.hosts() > 1),
        tiers_(Hierarchy(placement, method.leads_by_cpu).tiers()) {
    if (!crosses_network_ && tiers_.size() > 1) tiers_.pop_back();
    top_groups_ = static_cast<int>(tiers_.back().members.size());

    const bool cuts_data = between_->shape(collective, 2).pieces > 1 && !has_root(collective);
    for (const Hierarchy::Tier& tier : tiers_) {
      const bool shares_cpu = method.leads_by_cpu && blocks_.empty();
      blocks_.push_back(cuts_data && !shares_cpu ? tier.fewest_members : 1);
      columns_ *= blocks_.back();
    }
    const bool may_take_turns =
        rings_inside_ && collective == Collective::all_reduce && tiers_.size() == 1 && columns_ > 1;
    chains_ = may_take_turns ? std::min(method.rings, top_groups_) : top_groups_;
    top_shape_ = between_->shape(collective, chains_);
    leaders_.resize(columns_);
    for (int column = 0; column < columns_; ++column) {
      for (int group = 0; group < top_groups_; ++group) {
        leaders_[column].push_back(leader_of(tiers_.size(), group, column));
      }
    }
    if (has_blocks(collective)) list_owners(placement);
  }

  [[nodiscard]] const std::vector<int>& owners() const { return owners_; }
  [[nodiscard]] bool takes_turns() const { return chains_ < top_groups_; }

  [[nodiscard]] Shape shape() const {
    const int pieces = columns_ * top_shape_.pieces * rows_;
    const int widest = pieces / blocks_.front();
    int footprint = top_shape_.footprint * rows_;
    for (int block = pieces, tier = 0; tier < std::ssize(tiers_); ++tier) {
      block /= blocks_[tier];
      footprint = std::max(footprint, tiers_[tier].most_members * block);
    }
    return {.pieces = pieces,
            .widest_message = widest,
            .footprint = footprint,
            .max_lag = top_shape_.max_lag,
            .strand_footprint =
                crosses_network_ ? std::max(widest, top_shape_.footprint * rows_) : footprint};
  }

  std::vector<Step> operator()(int rank) const {
    const Role role = role_of(rank);
    ScheduleBuilder builder;
    if (reduces(collective_)) {
      for (std::size_t tier = 0; tier < role.stages.size(); ++tier)
        reduce_inside(builder, role.stages[tier], tier, carried_to(role));
    }
    if (collective_ == Collective::all_gather) move_blocks(builder, rank, /*to_leader=*/true);
    const std::size_t inward_steps = builder.size();
    if (role.leads && !ends_chain(role.leaders.me)) {
      hand_on(builder, role);
    } else if (role.leads) {
      cross_top_groups(builder, role);
    }
    if (collective_ == Collective::reduce_scatter) {
      move_blocks(builder, rank, /*to_leader=*/false);
    } else if (collective_ != Collective::reduce) {
      // A leader can forward only the results that it has, so these steps lag as its last step
      // between the top groups does.
      const int lag = lag_of_results(role);
      ScheduleBuilder distribution;
      for (std::size_t tier = role.stages.size(); tier-- > 0;)
        distribute_inside(distribution, role.stages[tier], tier);
      if (role.leads && !begins_chain(role.leaders.me))
        distribution.copy(role.column, kOutput, role.leaders.at(role.leaders.me - 1, Form::result));
      for (Step& step : std::move(distribution).finish()) {
        step.lag = lag;
        builder.add(std::move(step));
      }
    }
    std::vector<Step> steps = std::move(builder).finish();
    // The leaders' rounds end while they cross the hosts, so the other ranks' rounds end there too.
    if (!role.leads && crosses_network_) steps[inward_steps % steps.size()].starts_round = true;
    return steps;
  }

 private:
  /// A rank's work on one tier. The members of its team are those of its group.
  struct Stage {
    std::vector<int> ranks;
    int me;
    Pieces pieces;
    std::vector<int> owners;  ///< They are the first members, unless the collective has a root.

    [[nodiscard]] Team team() const { return {ranks, me}; }
  };

  struct Role {
    std::vector<Stage> stages;  ///< They end with the first tier on which the rank owns no block.
    bool leads = true;          ///< The rank owns a block on every tier, and so leads a column.
    Team leaders{};
    Pieces column;
  };

  /// Returns which member of a group owns a block. The root leads in all its groups.
  [[nodiscard]] int owner_of(std::size_t tier, int group, int block) const {
    if (second_leads_ && tier == 0 && tiers_[0].members[group].size() == 2) return 1;
    if (!has_root(collective_) || tiers_[tier].group_of_rank[root_] != group) return block;
    return member_with(tier, root_);
  }

  /// Returns the index, in the rank's group, of the member that the rank is or belongs to.
  [[nodiscard]] int member_with(std::size_t tier, int rank) const {
    const std::vector<int>& members = tiers_[tier].members[tiers_[tier].group_of_rank[rank]];
    const int member = tier == 0 ? rank : tiers_[tier - 1].group_of_rank[rank];
    return static_cast<int>(std::ranges::find(members, member) - members.begin());
  }

  /// Returns the rank that speaks for a `member` of `tier`. `range` is the index of its columns
  /// among the ranges that the tiers below have made.
  [[nodiscard]] int leader_of(std::size_t tier, int member, int range) const {
    for (; tier-- > 0; range /= blocks_[tier]) {
      member = tiers_[tier].members[member][owner_of(tier, member, range % blocks_[tier])];
    }
    return member;
  }

  [[nodiscard]] Role role_of(int rank) const {
    Role role{.stages = {}, .column = {0, shape().pieces}};
    int range = 0;
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
      const int group = tiers_[tier].group_of_rank[rank];
      int block = 0;  // A rank that leads nothing still needs some column, to learn its lag.
      if (role.leads) {
        Stage stage{
            .ranks = {}, .me = member_with(tier, rank), .pieces = role.column, .owners = {}};
        for (const int member : tiers_[tier].members[group]) {
          stage.ranks.push_back(leader_of(tier, member, range));
        }
        for (int each = 0; each < blocks_[tier]; ++each)
          stage.owners.push_back(owner_of(tier, group, each));
        const auto own = std::ranges::find(stage.owners, stage.me);
        role.leads = own != stage.owners.end();
        if (role.leads) block = static_cast<int>(own - stage.owners.begin());
        role.stages.push_back(std::move(stage));
      }
      role.column = role.column.part(block, blocks_[tier]);
      range = (range * blocks_[tier]) + block;
    }
    role.leaders = {leaders_[range], tiers_.back().group_of_rank[rank]};
    return role;
  }

  /// Only the lowest tier may run a ring, because it moves most of the data. The members that own
  /// no block stay out of the ring, and deal with the owners directly.
  [[nodiscard]] bool is_in_ring(const Stage& stage, std::size_t tier) const {
    return rings_inside_ && tier == 0 && stage.owners.size() > 1 &&
           stage.me < std::ssize(stage.owners);
  }

  [[nodiscard]] int chain_of(int group) const { return group * chains_ / top_groups_; }
  [[nodiscard]] bool ends_chain(int group) const { return chain_of(group) != chain_of(group + 1); }
  [[nodiscard]] bool begins_chain(int group) const { return group == 0 || ends_chain(group - 1); }

  /// Returns the sums of the group before, for the column that this rank sends first in its ring.
  [[nodiscard]] std::optional<Operand> carried_to(const Role& role) const {
    if (!role.leads || begins_chain(role.leaders.me)) return std::nullopt;
    const int column = (role.stages.front().me + columns_ - 1) % columns_;
    return message(leaders_[column][role.leaders.me - 1], Form::partial);
  }

  /// Passes a column's sums to the next group of the chain, and gets the results from that group.
  void hand_on(ScheduleBuilder& builder, const Role& role) const {
    const int next = role.leaders.me + 1;
    const int first_in_ring = leaders_[(role.stages.front().me + 1) % columns_][next];
    builder.copy(role.column, kScratch, message(first_in_ring, Form::partial));
    builder.copy(role.column, role.leaders.at(next, Form::result), kOutput);
  }

  void reduce_inside(ScheduleBuilder& builder, const Stage& stage, std::size_t tier,
                     std::optional<Operand> carried) const {
    const Team team = stage.team();
    const int blocks = static_cast<int>(stage.owners.size());
    const Operand from = tier == 0 ? kInput : kScratch;
    if (!is_in_ring(stage, tier))
      return reduce_to_owners(builder, team, stage.pieces, stage.owners, from, kScratch);
    reduce_round_ring(builder, {team.ranks.first(blocks), stage.me}, stage.pieces, from, kScratch,
                      carried);
    Step rest{stage.pieces.part(stage.me, blocks), {kScratch}, {kScratch}};
    for (int other = blocks; other < team.size(); ++other)
      rest.sources.push_back(team.at(other, from.form));
    builder.add(std::move(rest));
  }

  void distribute_inside(ScheduleBuilder& builder, const Stage& stage, std::size_t tier) const {
    const Team team = stage.team();
    if (!is_in_ring(stage, tier))
      return copy_from_owners(builder, team, stage.pieces, stage.owners);
    const int blocks = static_cast<int>(stage.owners.size());
    for (int other = blocks; other < team.size(); ++other)
      builder.copy(stage.pieces.part(stage.me, blocks), kOutput, team.at(other, Form::result));
    ring_pattern().all_gather(builder, {team.ranks.first(blocks), stage.me}, stage.pieces);
  }

  /// In a column each top group has `rows_` blocks: first its leader's, and then those of ranks
  /// that lead no column.
  void list_owners(const Placement& placement) {
    std::vector<std::vector<int>> ranks(top_groups_);  // The leaders come first, by column.
    std::vector<bool> leads(placement.ranks());
    for (const std::vector<int>& leaders : leaders_) {
      for (int group = 0; group < top_groups_; ++group) {
        ranks[group].push_back(leaders[group]);
        leads[leaders[group]] = true;
      }
    }
    for (const int rank : placement.order()) {
      if (!leads[rank]) ranks[tiers_.back().group_of_rank[rank]].push_back(rank);
    }
    const auto most = std::ssize(*std::ranges::max_element(ranks, {}, &std::vector<int>::size));
    rows_ = static_cast<int>((most + columns_ - 1) / columns_);
    for (int column = 0; column < columns_; ++column) {
      for (const int group : between_->owners(top_groups_)) {
        for (int row = 0; row < rows_; ++row) {
          const std::size_t index = column + (row * columns_);
          owners_.push_back(index < ranks[group].size() ? ranks[group][index] : kNobody);
        }
      }
    }
  }

  void cross_top_groups(ScheduleBuilder& builder, const Role& role) const {
    const int root_group = tiers_.back().group_of_rank[root_];
    if (collective_ == Collective::reduce_scatter) {
      between_->reduce_scatter(builder, role.leaders, role.column, kScratch, kScratch);
    } else if (collective_ == Collective::all_gather) {
      between_->all_gather(builder, role.leaders, role.column);
    } else if (collective_ == Collective::reduce) {
      between_->reduce(builder, role.leaders, role.column, kScratch, root_group);
    } else if (collective_ == Collective::broadcast) {
      if (role.leaders.me == root_group) builder.copy(role.column, kInput, kOutput);
      between_->broadcast(builder, role.leaders, role.column, root_group);
    } else {
      std::vector<int> last_ranks;
      for (int group = 0; group < top_groups_; ++group) {
        if (ends_chain(group)) last_ranks.push_back(role.leaders.ranks[group]);
      }
      between_->all_reduce(builder, {last_ranks, chain_of(role.leaders.me)}, role.column, kScratch);
    }
  }

  [[nodiscard]] int lag_of_results(const Role& role) const {
    if (top_shape_.max_lag == 0) return 0;
    ScheduleBuilder leader_steps;
    cross_top_groups(leader_steps, role);
    return std::move(leader_steps).finish().back().lag;
  }

  /// Copies blocks between a leader and the ranks whose blocks are in its rows. The leader itself
  /// is one of these ranks.
  void move_blocks(ScheduleBuilder& builder, int rank, bool to_leader) const {
    const int own = static_cast<int>(std::ranges::find(owners_, rank) - owners_.begin());
    const int first = own - (own % rows_);
    const bool leads = own == first;
    for (int piece = own; piece < (leads ? first + rows_ : own + 1); ++piece) {
      if (owners_[piece] == kNobody) break;
      Operand from = to_leader ? kInput : kScratch;
      Operand to = kOutput;
      if (piece != first) {
        (leads == to_leader ? from : to) = message(owners_[leads ? piece : first], Form::result);
      }
      builder.copy({piece}, from, to);
    }
  }

  Collective collective_;
  const Pattern* between_;
  bool rings_inside_;
  bool second_leads_;
  int root_;
  bool crosses_network_;
  std::vector<Hierarchy::Tier> tiers_;  // The highest has the top groups.
  int top_groups_ = 1;
  int chains_ = 1;  // Unless the top groups take turns, each is a chain by itself.
  Shape top_shape_;
  std::vector<int> blocks_;  // Each tier cuts its range of columns into this many.
  int columns_ = 1;
  int rows_ = 1;
  std::vector<std::vector<int>> leaders_;  // The indices are column and top group.
  std::vector<int> owners_;
};

}  // namespace

Schedule two_level_schedule(Collective collective, Method method,
                            const std::shared_ptr<const Placement>& placement, int root) {
  const auto steps = std::make_shared<const TwoLevel>(collective, method, *placement, root);
  return {.collective = collective,
          .ranks = placement->ranks(),
          .root = root,
          .shape = steps->shape(),
          .owners = steps->owners(),
          .steps = [steps](int rank) { return (*steps)(rank); },
          .hosts = placement->hosts() > 1 ? placement : nullptr,
          .takes_turns = steps->takes_turns(),
          .leads_by_cpu = method.leads_by_cpu};
}

}  // namespace ringway::schedule
