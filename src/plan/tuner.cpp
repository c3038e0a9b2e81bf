#include "plan/tuner.hpp"

#include <bit>
#include <deque>

#include "base/text_file.hpp"
#include "plan/planner.hpp"

namespace ringway::plan {
namespace {

/// A few hundredths of a second, which the first call of each size waits for.
constexpr std::size_t kTuningEffort = 300'000;

}  // namespace

Tuner::Tuner(std::shared_ptr<const fabric::Cluster> cluster, const schedule::Placement& placement,
             const std::vector<int>& hosts)
    : cluster_(std::move(cluster)), network_(*cluster_, {}), placement_(placement) {
  for (int host = 0; host < placement.hosts(); ++host) {
    given_.push_back({hosts[host], static_cast<int>(placement.ranks_on(host).size())});
  }
  // What is wrong with the file shows at the start, and not in some later call.
  with_error_context(cluster_->name, [&] {
    cluster_->require_connected(hosts);
    run(network_, {.order = given_, .algorithm = Algorithm::tree});
  });
}

const Tuner::Choice& Tuner::choose(Collective collective, std::size_t bytes,
                                   const SelectionInputs& inputs, std::size_t message_bytes) {
  const std::tuple kind{collective, static_cast<int>(std::bit_width(bytes)), inputs.widens};
  if (const auto known = choices_.find(kind); known != choices_.end()) return known->second;
  const Job job{.collective = collective,
                .bytes = std::bit_floor(bytes),
                .order = given_,
                .algorithm = inputs.forced,
                .chunk_bytes = message_bytes,
                .widening = inputs.widens ? 2.0 : 1.0,
                .shares_memory = inputs.shared_memory};
  const Plan plan = with_error_context(cluster_->name,
                                       [&] { return make_plan(network_, job, {}, kTuningEffort); });
  return choices_.emplace(kind, Choice{plan.best.algorithm, placement_in(plan.order)})
      .first->second;
}

/// Containers may make several hosts of a placement on one of the cluster.
std::shared_ptr<const schedule::Placement> Tuner::placement_in(const HostOrder& order) const {
  std::map<std::pair<int, int>, std::deque<int>> hosts;
  for (int host = 0; const JobHost& member : given_)
    hosts[{member.host, member.ranks}].push_back(host++);
  std::vector<std::vector<int>> ranks;
  for (const JobHost& member : order) {
    std::deque<int>& alike = hosts[{member.host, member.ranks}];
    const std::span<const int> on_it = placement_.ranks_on(alike.front());
    ranks.emplace_back(on_it.begin(), on_it.end());
    alike.pop_front();
  }
  return std::make_shared<const schedule::Placement>(std::move(ranks));
}

int find_own_host(const fabric::Cluster& cluster, const std::string& name) {
  for (const std::string& spelling : {name, name.substr(0, name.find('.'))}) {
    if (const int host = cluster.find_host(spelling); host != fabric::kNone) return host;
  }
  return fabric::kNone;
}

}  // namespace ringway::plan
