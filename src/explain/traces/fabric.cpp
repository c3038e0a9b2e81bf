#include "explain/traces/fabric.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "explain/traces/statistics.hpp"
#include "nccl/model.hpp"
#include "plan/tuner.hpp"

namespace ringway::explain::traces {
namespace {

/// A trace names the variant in brackets, as in "two-level (ring)" or "direct (one-shot)". The
/// simulator has algorithms of its own only for the one-shot and two-shot variants.
Algorithm algorithm_named(std::string_view traced_name) {
  Algorithm found = Algorithm::automatic;
  for (const auto& [name, algorithm] : simulated_algorithm_names()) {
    const bool is_variant = algorithm == Algorithm::one_shot || algorithm == Algorithm::two_shot;
    if (is_variant ? traced_name.find(name) != std::string_view::npos
                   : traced_name.starts_with(name))
      found = algorithm;
  }
  return found;
}

}  // namespace

TracedFabric::TracedFabric(std::shared_ptr<simulate::Network> network,
                           const TraceTimeline& timeline)
    : network_(std::move(network)) {
  const fabric::Cluster& cluster = network_->cluster();
  for (const std::string& name : timeline.hosts) {
    const int host = plan::find_own_host(cluster, name);
    if (host == fabric::kNone)
      throw_invalid("host {} is in the traces, but not in the cluster file {}", name, cluster.name);
    cluster_host_of_.push_back(host);
  }
}

double TracedFabric::typical_host_capacity() const {
  std::vector<double> capacities;
  for (const int host : cluster_host_of_) {
    double& capacity = capacities.emplace_back(0);
    for (const fabric::Nic& nic : network_->cluster().hosts[host].nics)
      capacity += nic.wire.capacity();
  }
  return upper_quartile(std::move(capacities));
}

fabric::LinkUses TracedFabric::route(int from, int to) const {
  const auto found =
      network_->route({.host = cluster_host_of_[from]}, {.host = cluster_host_of_[to]}, 0);
  return found ? found->uses : fabric::LinkUses{};
}

fabric::LinkUses TracedFabric::switch_links(int from, int to) const {
  fabric::LinkUses uses = route(from, to);
  std::erase_if(uses, [&](fabric::LinkUse use) { return !is_switch_link(use.link); });
  return uses;
}

bool TracedFabric::is_switch_link(int link) const {
  return network_->kind(link) == simulate::Network::Kind::between_switches;
}

std::optional<plan::Job> TracedFabric::job(const TraceTimeline& timeline,
                                           const CallKind& kind) const {
  if (is_point_to_point(kind.collective) ||
      std::ranges::count(timeline.host_of, TraceTimeline::kNoHost) > 0)
    return std::nullopt;
  plan::Job job{kind.collective, static_cast<std::size_t>(kind.bytes)};
  job.algorithm = algorithm_named(kind.algorithm);
  job.model = &nccl::model();
  for (const int host : cluster_host_of_) job.order.push_back({host, 0});
  for (const int host : timeline.host_of) ++job.order[host].ranks;
  if (plan::has_gpus(network_->cluster(), job)) return std::nullopt;
  return job;
}

}  // namespace ringway::explain::traces
