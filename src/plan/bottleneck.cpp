#include "plan/bottleneck.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace ringway::plan {
namespace {

using fabric::IntraHost;

bool uses_link(const fabric::LinkUses& route, int link) {
  return std::ranges::count(route, link, &fabric::LinkUse::link) > 0;
}

BottleneckKind kind_of_link(const simulate::Network& network, int link) {
  using Kind = simulate::Network::Kind;
  if (network.kind(link) == Kind::between_switches) return BottleneckKind::switch_link;
  if (network.kind(link) != Kind::in_host) return BottleneckKind::nic;
  const IntraHost* const intra_host = network.intra_host_of(link);
  if (intra_host == nullptr) return BottleneckKind::memory;
  const int index = network.index_of(link);
  if (intra_host->links[index].joins_gpus) return BottleneckKind::gpu_to_gpu;
  const auto reaches_nic_over_link = [&](const IntraHost::Gpu& gpu) {
    return gpu.own_net != fabric::kNone && (uses_link(gpu.to_net[gpu.own_net], index) ||
                                            uses_link(gpu.from_net[gpu.own_net], index));
  };
  return std::ranges::any_of(intra_host->gpus, reaches_nic_over_link) ? BottleneckKind::gpu_to_nic
                                                                      : BottleneckKind::pcie;
}

/// The bottleneck links of one kind that belong to one host.
struct HostBottlenecks {
  const IntraHost* intra_host = nullptr;
  std::set<int> indices;

  /// Returns whether a route leaves each GPU over one of the links.
  [[nodiscard]] bool limit_every_gpu() const {
    const auto starts_at_one = [&](const fabric::LinkUses& route) {
      return !route.empty() && indices.contains(route.front().link);
    };
    return std::ranges::all_of(intra_host->gpus, [&](const IntraHost::Gpu& gpu) {
      return std::ranges::any_of(gpu.to_net, starts_at_one) ||
             std::ranges::any_of(gpu.to_gpu, starts_at_one);
    });
  }
};

}  // namespace

Bottleneck classify_bottleneck(const simulate::Network& network, const Job& job,
                               const simulate::Outcome& outcome) {
  const simulate::LinkLoad& first = outcome.loads.front();
  const BottleneckKind kind = kind_of_link(network, first.link);
  if (kind == BottleneckKind::switch_link || first.other_bytes > 0) return {kind, false};

  // A slower link of the same kind would be a fault, so only links of the same speed count.
  std::map<int, HostBottlenecks> by_host;
  for (const simulate::LinkLoad& load : std::span{outcome.loads}.first(outcome.bottlenecks)) {
    if (kind_of_link(network, load.link) != kind) continue;
    if (network.capacity(load.link) != network.capacity(first.link)) continue;
    HostBottlenecks& links = by_host[network.host_of(load.link)];
    links.intra_host = network.intra_host_of(load.link);
    links.indices.insert(network.index_of(load.link));
  }
  const auto is_limited_throughout = [&](const JobHost& each) {
    const auto found = by_host.find(each.host);
    if (found == by_host.end()) return false;
    const HostBottlenecks& links = found->second;
    if (kind == BottleneckKind::nic)
      return links.indices.size() == network.cluster().hosts[each.host].nics.size();
    return kind == BottleneckKind::memory || links.limit_every_gpu();
  };
  return {kind, std::ranges::all_of(job.order, is_limited_throughout)};
}

}  // namespace ringway::plan
