#include "explain/traces/fabric.hpp"

#include "base/errors.hpp"
#include "nccl/model.hpp"
#include "plan/tuner.hpp"

namespace ringway::explain {

TracedFabric::TracedFabric(simulate::Network& network, const Timeline& timeline)
    : network_(&network), timeline_(&timeline) {
  for (const std::string& name : timeline.hosts) {
    if (hosts_.emplace_back(plan::find_own_host(network.cluster(), name)) == fabric::kNone)
      throw_invalid("the traces have the host {}, and {} does not", name, network.cluster().name);
  }
}

double TracedFabric::capacity(int host) const {
  double sum = 0;
  for (const fabric::Nic& nic : network_->cluster().hosts[hosts_[host]].nics)
    sum += nic.wire.capacity();
  return sum;
}

double TracedFabric::usual_capacity() const {
  std::vector<double> all(hosts_.size());
  for (int host = 0; host < std::ssize(all); ++host) all[host] = capacity(host);
  return quantile(std::move(all), 0.75);
}

fabric::LinkUses TracedFabric::route(int from, int to) const {
  const auto found = network_->route({.host = hosts_[from]}, {.host = hosts_[to]}, 0);
  return found ? found->uses : fabric::LinkUses{};
}

std::optional<plan::Job> TracedFabric::job(Collective collective, double bytes,
                                           std::string_view algorithm) const {
  if (is_point_to_point(collective) || std::ranges::count(timeline_->host_of, -1) > 0)
    return std::nullopt;
  plan::Job job{collective, static_cast<std::size_t>(bytes)};
  job.model = &nccl::model();
  for (const int host : hosts_) job.order.push_back({host, 0});
  for (const int host : timeline_->host_of) ++job.order[host].ranks;
  // Such as "two-level (ring)" or "direct (one-shot)".
  for (const auto& [name, named] : simulated_algorithm_names()) {
    const bool is_shot = named == Algorithm::one_shot || named == Algorithm::two_shot;
    if (is_shot ? algorithm.find(name) != std::string_view::npos : algorithm.starts_with(name))
      job.algorithm = named;
  }
  if (plan::has_gpus(network_->cluster(), job)) return std::nullopt;
  return job;
}

}  // namespace ringway::explain
