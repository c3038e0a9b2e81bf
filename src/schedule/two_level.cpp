// The data is cut into *columns*. On each host, the rank with the local index c is the *leader* of
// column c, and only the leader sends that column over the network. So a byte crosses the network
// once per host, and not once per rank. Patterns that do not cut the data are meant for small
// sizes, and get a single column.
#include "schedule/two_level.hpp"

#include <algorithm>

#include "schedule/direct.hpp"

namespace ringway::schedule {
namespace {

class TwoLevel {
 public:
  TwoLevel(Collective collective, const Pattern& between,
           const std::shared_ptr<const Placement>& placement, int root)
      : collective_(collective),
        between_(&between),
        placement_(placement),
        root_(root),
        inner_(between.shape(collective, placement->hosts())) {
    const bool cuts_data = between.shape(collective, 2).pieces > 1;
    if (cuts_data && !has_root(collective)) columns_ = placement->min_ranks_per_host();
    if (has_blocks(collective)) rows_ = (placement->max_ranks_per_host() + columns_ - 1) / columns_;

    leaders_.resize(columns_);
    for (int column = 0; column < columns_; ++column) {
      for (int host = 0; host < placement->hosts(); ++host) {
        leaders_[column].push_back(placement->ranks_on(host)[local_leaders(host)[column]]);
      }
      if (has_blocks(collective)) list_owners(column);
    }
  }

  [[nodiscard]] const std::vector<int>& owners() const { return owners_; }

  [[nodiscard]] Shape shape() const {
    const int column = inner_.pieces * rows_;
    return {
        .pieces = columns_ * column,
        .widest_message = column,
        .footprint = std::max(placement_->max_ranks_per_host() * column, inner_.footprint * rows_),
        .max_lag = inner_.max_lag,
        .strand_footprint = std::max(column, inner_.footprint * rows_)};
  }

  std::vector<Step> operator()(int rank) const {
    const Placement::Location location = placement_->location(rank);
    const std::vector<int> leading = local_leaders(location.host);
    const int column = has_root(collective_) ? 0 : location.local % columns_;
    const Pieces all{0, shape().pieces};
    const ColumnRole role{.host = {placement_->ranks_on(location.host), location.local},
                          .leaders = {leaders_[column], location.host},
                          .column = all.part(column, columns_),
                          .leads = leading[column] == location.local};

    ScheduleBuilder builder;
    if (reduces(collective_)) reduce_to_owners(builder, role.host, all, leading, kInput, kScratch);
    if (collective_ == Collective::all_gather) move_blocks(builder, role, /*to_leader=*/true);
    const std::size_t inward_steps = builder.size();
    if (role.leads) cross_hosts(builder, role);
    if (collective_ == Collective::reduce_scatter) {
      move_blocks(builder, role, /*to_leader=*/false);
    } else if (collective_ != Collective::reduce) {
      // A leader can forward only the results that it has, so these steps lag as its last step
      // between the hosts does.
      const int lag = lag_of_results(role);
      ScheduleBuilder distribution;
      copy_from_owners(distribution, role.host, all, leading);
      for (Step& step : std::move(distribution).finish()) {
        step.lag = lag;
        builder.add(std::move(step));
      }
    }
    std::vector<Step> steps = std::move(builder).finish();
    // The leaders' rounds end while they cross the hosts, so the other ranks' rounds end there too.
    if (!role.leads && placement_->hosts() > 1) {
      steps[inward_steps % steps.size()].starts_round = true;
    }
    return steps;
  }

 private:
  /// Holds what one rank does: its two teams, its column, and whether it leads that column.
  struct ColumnRole {
    Team host;
    Team leaders;
    Pieces column;
    bool leads;
  };

  /// Returns the local index of each column's leader. A root leads on its own host.
  [[nodiscard]] std::vector<int> local_leaders(int host) const {
    const Placement::Location root = placement_->location(root_);
    if (has_root(collective_) && root.host == host) return {root.local};
    return first_numbers(columns_);
  }

  /// In a column each host has `rows_` blocks: first its leader's, and then those of the ranks that
  /// lead no column.
  void list_owners(int column) {
    for (const int host : between_->owners(placement_->hosts())) {
      const std::span<const int> ranks = placement_->ranks_on(host);
      for (int row = 0; row < rows_; ++row) {
        const std::size_t local = column + (row * columns_);
        owners_.push_back(local < ranks.size() ? ranks[local] : kNobody);
      }
    }
  }

  void cross_hosts(ScheduleBuilder& builder, const ColumnRole& role) const {
    const int root_host = placement_->location(root_).host;
    if (collective_ == Collective::reduce_scatter) {
      between_->reduce_scatter(builder, role.leaders, role.column, kScratch, kScratch);
    } else if (collective_ == Collective::all_gather) {
      between_->all_gather(builder, role.leaders, role.column);
    } else if (collective_ == Collective::reduce) {
      between_->reduce(builder, role.leaders, role.column, kScratch, root_host);
    } else if (collective_ == Collective::broadcast) {
      if (role.leaders.me == root_host) builder.copy(role.column, kInput, kOutput);
      between_->broadcast(builder, role.leaders, role.column, root_host);
    } else {
      between_->all_reduce(builder, role.leaders, role.column, kScratch);
    }
  }

  [[nodiscard]] int lag_of_results(const ColumnRole& role) const {
    if (inner_.max_lag == 0) return 0;
    ScheduleBuilder leader_steps;
    cross_hosts(leader_steps, role);
    return std::move(leader_steps).finish().back().lag;
  }

  /// Copies blocks between a leader and the ranks of its host whose blocks are in its column. The
  /// leader itself is one of these ranks.
  void move_blocks(ScheduleBuilder& builder, const ColumnRole& role, bool to_leader) const {
    const int leader = role.host.me % columns_;
    for (int local = leader; local < role.host.size(); local += columns_) {
      if (!role.leads && local != role.host.me) continue;
      const auto owner = std::ranges::find(owners_, role.host.ranks[local]);
      Operand from = to_leader ? kInput : kScratch;
      Operand to = kOutput;
      if (local != leader) {
        const Operand other = role.host.at(role.leads ? local : leader, Form::result);
        (role.leads == to_leader ? from : to) = other;
      }
      builder.copy({static_cast<int>(owner - owners_.begin())}, from, to);
    }
  }

  Collective collective_;
  const Pattern* between_;
  std::shared_ptr<const Placement> placement_;
  int root_;
  Shape inner_;
  int columns_ = 1;
  int rows_ = 1;
  std::vector<std::vector<int>> leaders_;  // The indices are column and host.
  std::vector<int> owners_;
};

}  // namespace

Schedule two_level_schedule(Collective collective, Algorithm between_hosts,
                            const std::shared_ptr<const Placement>& placement, int root) {
  const TwoLevel steps(collective, pattern_of(between_hosts), placement, root);
  return {.collective = collective,
          .ranks = placement->ranks(),
          .root = root,
          .shape = steps.shape(),
          .owners = steps.owners(),
          .steps = steps,
          .hosts = placement};
}

}  // namespace ringway::schedule
