#include "channels/link_loads.hpp"

#include <algorithm>
#include <utility>

#include "channels/routes.hpp"
#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

/// A load may exceed a link's bandwidth by this many GB/s, because speeds are rounded.
constexpr double kAllowedExcess = 0.01;

/// Calls `use(route, speed)` for each route on which a channel sends.
template <class Use>
void for_each_route(const Routes& routes, int gpus, const ChannelSettings& settings,
                    const Channel& channel, const Use& use) {
  const std::vector<int>& chain = channel.gpus;
  for (std::size_t place = 1; place < chain.size(); ++place)
    use(routes.gpu_to_gpu(chain[place - 1], chain[place]), settings.intra);
  for (int gpu = 0; gpu < gpus && settings.pattern == ChannelPattern::nvls; ++gpu) {
    const double speed = settings.intra * (gpu == chain.front() ? 2.0 : 1.0);
    use(routes.to_nvswitch(gpu), speed);
    use(routes.from_nvswitch(gpu), speed);
  }
  if (channel.entry == kNone) {
    if (settings.pattern == ChannelPattern::ring)
      use(routes.gpu_to_gpu(chain.back(), chain.front()), settings.intra);
    return;
  }
  use(routes.net_to_gpu(channel.entry, chain.front()), settings.inter);
  const int second = chain[chain.size() > 1 ? 1 : 0];
  std::vector<int> senders{chain.front()};
  if (settings.pattern == ChannelPattern::ring) senders = {chain.back()};
  if (settings.pattern == ChannelPattern::split_tree) senders = {second};
  if (settings.pattern == ChannelPattern::balanced_tree) senders.push_back(second);
  for (const int gpu : senders)
    use(routes.gpu_to_net(gpu, channel.exit), settings.inter / static_cast<double>(senders.size()));
}

}  // namespace

Fit check_fit(const topology::System& system, const Channels& channels) {
  const topology::Graph& graph = system.graph();
  const Routes routes(system);
  std::vector<double> loads(graph.links.size());
  Fit fit{.overloads = {}, .scale = topology::kUnlimited / channels.total()};
  for (const Channel& channel : channels.list) {
    for_each_route(routes, graph.gpu_count(), channels.settings, channel,
                   [&](const ChannelRoute& route, double speed) {
                     fit.lacks_path = fit.lacks_path || route.type == PathType::dis;
                     for (const Charge& charge : route.charges)
                       loads[charge.link] += charge.cost(speed);
                   });
  }
  for (int link = 0; std::cmp_less(link, loads.size()); ++link) {
    if (loads[link] > 0) fit.scale = std::min(fit.scale, graph.links[link].bandwidth / loads[link]);
    if (loads[link] > graph.links[link].bandwidth + kAllowedExcess)
      fit.overloads.push_back({link, loads[link]});
  }
  std::ranges::stable_sort(fit.overloads, {}, [&](const Fit::Overload& over) {
    return graph.links[over.link].bandwidth / over.load;
  });
  if (fit.lacks_path) fit.scale = 0;
  return fit;
}

}  // namespace ringway::channels
