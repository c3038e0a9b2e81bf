#include "channels/routes.hpp"

#include <algorithm>

namespace ringway::channels {
namespace {

using topology::Graph;
using topology::LinkKind;
using topology::NodeKind;
using Vendor = topology::Processor::Vendor;

ChannelRoute route_between(const topology::System& system, int from, int to) {
  const Graph& graph = system.graph();
  const topology::Path& path = system.paths().between(from, to);
  const auto enters = [&](int link, Vendor vendor) {
    return graph.nodes[graph.links[link].to].processor.vendor == vendor;
  };
  const bool starts_at_gpu = graph.nodes[from].kind == NodeKind::gpu;
  const bool crosses_intel_cpu =
      starts_at_gpu && path.type == PathType::phb &&
      std::ranges::any_of(path.links, [&](int link) { return enters(link, Vendor::intel); });

  ChannelRoute route{path.type, system.paths().between(to, from).type, path.bandwidth, path.hops()};
  for (const int index : path.links) {
    const topology::DeviceLink& link = graph.links[index];
    const int sm = graph.nodes[link.to].sm;
    if (link.kind == LinkKind::local && sm != 0)
      continue;  // The link inside a GPU is never a bottleneck.
    const bool surcharged = crosses_intel_cpu && link.kind == LinkKind::pci;
    route.charges.push_back({index, Charge::Kind::data, surcharged});
    if (sm != 0 && sm < 80 && !starts_at_gpu)
      route.charges.push_back({link.opposite, Charge::Kind::requests, false});
    if (link.kind == LinkKind::gpu_link && enters(index, Vendor::power)) {
      route.charges.push_back({link.opposite, Charge::Kind::mirrored, false});
    }
  }
  return route;
}

}  // namespace

Routes::Routes(const topology::System& system) : gpus_(system.graph().gpu_count()) {
  const Graph& graph = system.graph();
  const auto add = [&](int end, std::vector<ChannelRoute>& to_it,
                       std::vector<ChannelRoute>& from_it) {
    for (const topology::GpuNode& gpu : graph.gpus) {
      to_it.push_back(route_between(system, gpu.node, end));
      from_it.push_back(route_between(system, end, gpu.node));
    }
  };
  for (const topology::GpuNode& from : graph.gpus) {
    for (const topology::GpuNode& to : graph.gpus)
      between_gpus_.push_back(route_between(system, from.node, to.node));
  }
  for (const topology::NetNode& net : graph.nets) add(net.node, to_nets_, from_nets_);
  if (graph.nvswitch != kNone) add(graph.nvswitch, to_nvswitch_, from_nvswitch_);
  to_nvswitch_.resize(gpus_);
  from_nvswitch_.resize(gpus_);
}

}  // namespace ringway::channels
