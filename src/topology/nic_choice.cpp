#include "topology/nic_choice.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/units.hpp"

namespace ringway::topology {
namespace {

/// NCCL looks no further among channels and among nets.
constexpr int kHorizon = 64;

/// The low bits of `number` that count up to `power_of_two`, reversed.
std::size_t mirrored(std::size_t number, std::size_t power_of_two) {
  std::size_t result = 0;
  for (; power_of_two > 1; power_of_two /= 2, number /= 2) result = (2 * result) + (number % 2);
  return result;
}

}  // namespace

std::vector<int> preferred_nets(const View& view, int gpu) {
  const std::vector<NetNode>& nets = view.graph().nets;
  std::vector<int> nearest = view.nearest_nets(gpu);
  if (nearest.empty()) return {};
  std::vector<int> rails;
  std::set<int> seen;
  for (const int net : nearest) {
    if (seen.insert(nets[net].rail).second) rails.push_back(nets[net].rail);
  }
  const std::size_t users = std::max<std::size_t>(view.nearest_gpus(nearest.front()).size(), 1);
  const std::size_t share = divide_up(rails.size(), users);
  const auto dev = static_cast<std::size_t>(view.graph().gpus[gpu].dev);
  const std::size_t first =
      std::has_single_bit(rails.size()) ? mirrored(dev, rails.size()) : dev * share;

  std::ranges::stable_sort(nearest, {}, [&](int net) { return nets[net].plane; });
  std::vector<int> preferred;
  for (std::size_t taken = 0; taken < share; ++taken) {
    const int rail = rails[(first + taken) % rails.size()];
    std::ranges::copy_if(nearest, std::back_inserter(preferred),
                         [&](int net) { return nets[net].rail == rail; });
  }
  return preferred;
}

int owner_of(const View& view, int net) {
  int owner = kNone;
  std::ptrdiff_t channel = kHorizon;
  for (const int gpu : view.nearest_gpus(net)) {
    const std::vector<int> preferred = preferred_nets(view, gpu);
    const auto place = std::ranges::find(preferred, net);
    if (place == preferred.end() || place - preferred.begin() >= channel) continue;
    owner = gpu;
    channel = place - preferred.begin();
    if (channel == 0) break;
  }
  return owner;
}

std::vector<int> candidate_nets(const View& view, std::span<const int> gpus, PathType limit) {
  const Graph& graph = view.graph();
  // Sorted by rank: preferred or not; then channel or type; then the order of the GPUs.
  std::vector<std::pair<int, int>> ranked;
  for (const int gpu : gpus) {
    const std::vector<int> preferred = preferred_nets(view, gpu);
    for (int channel = 0; channel < std::min<int>(kHorizon, preferred.size()); ++channel) {
      ranked.emplace_back(graph.hosts > 1 ? channel : 0, preferred[channel]);
    }
    for (int net = 0; net < std::min(kHorizon, graph.net_count()); ++net) {
      const PathType type = view.gpu_to_net(gpu, net).type;
      if (type <= limit) ranked.emplace_back(kHorizon + static_cast<int>(type), net);
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<int, int>::first);
  std::vector<int> candidates;
  std::vector<bool> is_listed(graph.nets.size());
  for (const auto& [rank, net] : ranked) {
    if (!is_listed[net]) candidates.push_back(net);
    is_listed[net] = true;
  }
  return candidates;
}

}  // namespace ringway::topology
