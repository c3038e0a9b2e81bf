#include "schedule/algorithms.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "base/names.hpp"
#include "schedule/direct.hpp"
#include "schedule/two_level.hpp"

namespace ringway::schedule {
namespace {

/// Returns the schedule in which all ranks run `pattern` as one team.
Schedule flat_schedule(Collective collective, const Pattern& pattern,
                       const std::shared_ptr<const Placement>& placement, int root) {
  const int ranks = placement->ranks();
  Schedule schedule{.collective = collective,
                    .ranks = ranks,
                    .root = root,
                    .shape = pattern.shape(collective, ranks)};
  std::vector<int> piece_of_rank;
  if (has_blocks(collective)) {
    piece_of_rank.resize(ranks);
    for (int piece = 0; const int member : pattern.owners(ranks)) {
      schedule.owners.push_back(placement->order()[member]);
      piece_of_rank[schedule.owners.back()] = piece++;
    }
  }

  const Pieces all{0, schedule.shape.pieces};
  schedule.steps = [=, &pattern](int rank) {
    const Team team{placement->order(), placement->location(rank).position};
    const int root_member = placement->location(root).position;
    ScheduleBuilder builder;
    if (collective == Collective::reduce_scatter) {
      pattern.reduce_scatter(builder, team, all, kInput, kOutput);
    } else if (collective == Collective::all_gather) {
      builder.copy({piece_of_rank[rank]}, kInput, kOutput);
      pattern.all_gather(builder, team, all);
    } else if (collective == Collective::broadcast) {
      if (rank == root) builder.copy(all, kInput, kOutput);
      pattern.broadcast(builder, team, all, root_member);
    } else if (collective == Collective::reduce) {
      pattern.reduce(builder, team, all, kInput, root_member);
    } else {
      pattern.all_reduce(builder, team, all, kInput);
    }
    return std::move(builder).finish();
  };
  return schedule;
}

/// A rank's neighbours in a ring then run while it runs, and take its messages out of its cache.
std::shared_ptr<const Placement> alternate_cpus(const Placement& placement) {
  std::vector<int> ranks(placement.ranks_on(0).begin(), placement.ranks_on(0).end());
  std::vector<int> turn(ranks.size());
  std::map<int, int> ranks_on_cpu;
  for (const int rank : ranks) turn[rank] = ranks_on_cpu[placement.cpus()[rank]]++;
  std::ranges::stable_sort(ranks, {}, [&](int rank) { return turn[rank]; });
  return std::make_shared<const Placement>(std::vector<std::vector<int>>{std::move(ranks)});
}

}  // namespace

std::string describe(Collective collective, Method method) {
  if (is_always_direct(collective)) return "direct";
  const std::string_view name = name_of(method.pattern);
  if (method.two_level) return fmt::format("two-level ({})", name);
  if (method.pattern != Algorithm::one_shot && method.pattern != Algorithm::two_shot) {
    return std::string(name);
  }
  const bool shots_differ = reduces(collective) && !has_blocks(collective);
  return shots_differ ? fmt::format("direct ({})", name) : "direct";
}

Schedule make_schedule(Collective collective, Method method,
                       const std::shared_ptr<const Placement>& placement, int root) {
  if (is_always_direct(collective)) return direct_schedule(collective, placement->ranks(), root);
  if (method.two_level) return two_level_schedule(collective, method, placement, root);
  return flat_schedule(collective, pattern_of(method.pattern),
                       method.alternates_cpus ? alternate_cpus(*placement) : placement, root);
}

}  // namespace ringway::schedule
