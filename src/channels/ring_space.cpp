#include "channels/ring_space.hpp"

#include <algorithm>
#include <cmath>

namespace ringway::channels {
namespace {

void add_load(std::vector<ResourceLoad>& loads, const ResourceLoad& load) {
  const auto same = std::ranges::find(loads, load.resource, &ResourceLoad::resource);
  if (same == loads.end()) {
    loads.push_back(load);
  } else {
    same->factor += load.factor;
  }
}

}  // namespace

RingSpace::RingSpace(const topology::System& system, const Routes& routes, const Channels& found,
                     bool shares_ports)
    : stops(system.graph().gpu_count() + (system.is_multi_node() ? 1 : 0)) {
  const topology::Graph& graph = system.graph();
  std::vector<int> resource_of(graph.links.size(), kNone);
  const auto charge = [&](int link, double factor) {
    if (resource_of[link] == kNone) {
      resource_of[link] = static_cast<int>(links.size());
      links.push_back(link);
      capacities.push_back(std::round(graph.links[link].bandwidth * 1000.0) / 1000);
    }
    add_load(legs.back().loads, {resource_of[link], factor});
  };
  const auto add_leg = [&](int from, int to, int net, const ChannelRoute& route) {
    if (from == to || route.type > std::max(PathType::sys, found.settings.intra_type)) return false;
    legs.push_back({from, to, net, &route});
    for (const Charge& part : route.charges) charge(part.link, part.cost(1.0));
    return true;
  };

  const int network = graph.gpu_count();
  for (int gpu = 0; gpu < network; ++gpu) {
    for (int to = 0; to < network; ++to) add_leg(gpu, to, kNone, routes.gpu_to_gpu(gpu, to));
    for (int net = 0; net < graph.net_count() && system.is_multi_node(); ++net) {
      if (graph.nets[net].is_repeat) continue;
      const int port_link = graph.nodes[graph.nets[graph.nets[net].physical_port].node].uplink;
      const bool is_shared = shares_ports && graph.nets[net].physical_port != net;
      if (add_leg(gpu, network, net, routes.gpu_to_net(gpu, net)) && is_shared)
        charge(graph.links[port_link].opposite, 1);
      if (add_leg(network, gpu, net, routes.net_to_gpu(net, gpu)) && is_shared)
        charge(port_link, 1);
    }
  }
}

std::vector<ResourceLoad> RingSpace::loads_of(const Ring& ring) const {
  std::vector<ResourceLoad> loads;
  for (const int leg : ring) {
    for (const ResourceLoad& load : legs[leg].loads) add_load(loads, load);
  }
  return loads;
}

}  // namespace ringway::channels
