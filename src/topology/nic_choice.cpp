#include "topology/nic_choice.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/units.hpp"

namespace ringway::topology {
namespace {

/// NCCL looks only at this many channels, and this many nets.
constexpr int kScanLimit = 64;

/// Returns the low log2(`power_of_two`) bits of `number` in reverse order.
std::size_t bit_reversed(std::size_t number, std::size_t power_of_two) {
  std::size_t result = 0;
  for (; power_of_two > 1; power_of_two /= 2, number /= 2) result = (2 * result) + (number % 2);
  return result;
}

}  // namespace

std::vector<int> preferred_nets(const System& system, int gpu) {
  const std::vector<NetNode>& nets = system.graph().nets;
  std::vector<int> nearest = system.nearest_nets(gpu);
  if (nearest.empty()) return {};
  std::vector<int> rails;
  std::set<int> seen;
  for (const int net : nearest) {
    if (seen.insert(nets[net].rail).second) rails.push_back(nets[net].rail);
  }
  const std::size_t users = std::max<std::size_t>(system.nearest_gpus(nearest.front()).size(), 1);
  const std::size_t rails_per_gpu = divide_up(rails.size(), users);
  const auto dev = static_cast<std::size_t>(system.graph().gpus[gpu].dev);
  const std::size_t first =
      std::has_single_bit(rails.size()) ? bit_reversed(dev, rails.size()) : dev * rails_per_gpu;

  std::ranges::stable_sort(nearest, {}, [&](int net) { return nets[net].plane; });
  std::vector<int> preferred;
  for (std::size_t taken = 0; taken < rails_per_gpu; ++taken) {
    const int rail = rails[(first + taken) % rails.size()];
    std::ranges::copy_if(nearest, std::back_inserter(preferred),
                         [&](int net) { return nets[net].rail == rail; });
  }
  return preferred;
}

int owner_of(const System& system, int net) {
  int owner = kNone;
  std::ptrdiff_t channel = kScanLimit;
  for (const int gpu : system.nearest_gpus(net)) {
    const std::vector<int> preferred = preferred_nets(system, gpu);
    const auto place = std::ranges::find(preferred, net);
    if (place == preferred.end() || place - preferred.begin() >= channel) continue;
    owner = gpu;
    channel = place - preferred.begin();
    if (channel == 0) break;
  }
  return owner;
}

std::vector<int> candidate_nets(const System& system, std::span<const int> gpus, PathType limit) {
  const Graph& graph = system.graph();
  // The sort key puts preferred nets first, by channel, and then the others by path type. Ties keep
  // the order of the GPUs.
  std::vector<std::pair<int, int>> ranked;
  for (const int gpu : gpus) {
    const std::vector<int> preferred = preferred_nets(system, gpu);
    for (int channel = 0; channel < std::min<int>(kScanLimit, preferred.size()); ++channel) {
      ranked.emplace_back(graph.hosts > 1 ? channel : 0, preferred[channel]);
    }
    for (int net = 0; net < std::min(kScanLimit, graph.net_count()); ++net) {
      const PathType type = system.gpu_to_net(gpu, net).type;
      if (type <= limit) ranked.emplace_back(kScanLimit + static_cast<int>(type), net);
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
