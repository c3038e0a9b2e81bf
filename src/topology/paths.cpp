#include "topology/paths.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "topology/rates.hpp"

namespace ringway::topology {
namespace {

/// Finds the paths from all nodes to one destination, by a breadth-first search that starts at the
/// destination. Follows NCCL's ncclTopoSetPaths.
class BreadthFirstPaths {
 public:
  BreadthFirstPaths(const Graph& graph, int destination)
      : graph_(graph), destination_(destination), best_(graph.nodes.size()) {
    best_[destination] = {PathType::loc, kUnlimited, 0, kNone};
    std::vector<int> round{destination};
    std::vector<int> last_round(graph.nodes.size(), kNone);
    for (int number = 0; !round.empty(); ++number) {
      std::vector<int> next;
      for (const int node : round) {
        for (const int link : graph.nodes[node].links) {
          const int neighbour = graph.links[link].to;
          if (extend(graph.links[link]) && std::exchange(last_round[neighbour], number) != number)
            next.push_back(neighbour);
        }
      }
      round = std::move(next);
    }
  }

  [[nodiscard]] Bandwidth bandwidth_from(int node) const { return best_[node].bandwidth; }

  [[nodiscard]] Path path_from(int node) const {
    Path path{best_[node].type, best_[node].bandwidth};
    for (int step = best_[node].step; step != kNone; step = steps_[step].next)
      path.links.push_back(steps_[step].link);
    return path;
  }

 private:
  struct PathSummary {
    PathType type = PathType::dis;
    Bandwidth bandwidth = 0;
    int hops = 0;
    int step = kNone;
  };
  /// Paths are linked lists of steps. As in NCCL, a path keeps the tail that it was made with, even
  /// if the next node later finds a better path.
  struct Step {
    int link;
    int next;
  };

  [[nodiscard]] NodeKind kind_of(int node) const { return graph_.nodes[node].kind; }

  /// A path may cross another GPU's DEV node only for one NVLink hop next to the destination (NVB).
  [[nodiscard]] bool may_cross(const DeviceLink& link) const {
    if (link.from == destination_) return true;
    if (kind_of(link.from) == NodeKind::gpu) return false;
    if (kind_of(link.from) != NodeKind::dev || kind_of(link.to) == NodeKind::gpu) return true;
    const PathSummary& here = best_[link.from];
    if (here.type == PathType::loc) return true;  // This is the destination's own DEV node.
    return link.kind == LinkKind::gpu_link && kind_of(link.to) == NodeKind::dev &&
           here.hops <= (kind_of(destination_) == NodeKind::gpu ? 2 : 1);
  }

  [[nodiscard]] PathType type_of(const DeviceLink& link) const {
    const auto ends = std::array{kind_of(link.from), kind_of(link.to)};
    if (std::ranges::count(ends, NodeKind::pci_switch) == 2) return PathType::pxb;
    switch (link.kind) {
      case LinkKind::gpu_link:
        return ends[0] == NodeKind::dev && best_[link.from].type == PathType::nvl ? PathType::nvb
                                                                                  : PathType::nvl;
      case LinkKind::c2c:
        return PathType::c2c;
      case LinkKind::pci:
        return std::ranges::count(ends, NodeKind::cpu) > 0 ? PathType::phb : PathType::pix;
      case LinkKind::between_cpus:
        return PathType::sys;
      default:
        return PathType::loc;
    }
  }

  [[nodiscard]] bool is_better(const PathSummary& offer, const PathSummary& held) const {
    if (graph_.library == Library::rccl) {
      return offer.bandwidth > held.bandwidth && (held.bandwidth == 0 || offer.hops <= held.hops);
    }
    return std::tuple(offer.type, -offer.bandwidth, offer.hops) <
           std::tuple(held.type, -held.bandwidth, held.hops);
  }

  /// Offers the far end of `link` the path through its near end, and returns true if that path is
  /// better. Like NCCL, this takes the link's bandwidth in the direction of the search, which is
  /// opposite to the direction of the path.
  bool extend(const DeviceLink& link) {
    if (link.opposite == kNone || !may_cross(link)) return false;
    const PathSummary& here = best_[link.from];
    const PathSummary offer{std::max(here.type, type_of(link)),
                            std::min(here.bandwidth, link.bandwidth), here.hops + 1,
                            static_cast<int>(steps_.size())};
    if (!is_better(offer, best_[link.to])) return false;
    steps_.push_back({link.opposite, here.step});
    best_[link.to] = offer;
    return true;
  }

  const Graph& graph_;
  int destination_;
  std::vector<PathSummary> best_;
  std::vector<Step> steps_;
};

}  // namespace

std::string_view name_of(PathType type, Library library) {
  static constexpr std::array kNames{"LOC", "NVL", "NVB", "C2C", "PIX", "PXB",
                                     "P2C", "PXN", "PHB", "SYS", "NET", "DIS"};
  return type == PathType::nvl && library == Library::rccl
             ? "XGMI"
             : kNames.at(static_cast<std::size_t>(type));
}

Paths::Paths(const Graph& graph) : ends_(graph.cpus), end_of_node_(graph.nodes.size()) {
  for (const GpuNode& gpu : graph.gpus) ends_.push_back(gpu.node);
  for (const NetNode& net : graph.nets) ends_.push_back(net.node);
  if (graph.nvswitch != kNone) ends_.push_back(graph.nvswitch);
  for (std::size_t end = 0; end < ends_.size(); ++end) end_of_node_[ends_[end]] = end;
  paths_.resize(ends_.size() * ends_.size());

  const auto fill = [&](int to) {
    BreadthFirstPaths paths(graph, to);
    for (const int from : ends_) {
      const NodeKind kind = graph.nodes[from].kind;
      if (kind == NodeKind::gpu || kind != graph.nodes[to].kind)
        between(from, to) = paths.path_from(from);
    }
    return paths;
  };
  const auto max_from_gpus = [&](const BreadthFirstPaths& paths, int other_than) {
    Bandwidth widest = 0;
    for (const int dev_node : graph.dev_nodes) {
      if (dev_node != other_than) widest = std::max(widest, paths.bandwidth_from(dev_node));
    }
    return widest;
  };
  for (const int cpu : graph.cpus) fill(cpu);
  for (const GpuNode& gpu : graph.gpus) fill(gpu.node);
  if (graph.nvswitch != kNone) fill(graph.nvswitch);
  for (const NetNode& net : graph.nets) {
    if (!net.is_repeat)
      max_gpu_to_net_ = std::max(max_gpu_to_net_, max_from_gpus(fill(net.node), kNone));
  }
  for (const int dev_node : graph.dev_nodes)
    max_gpu_to_gpu_ =
        std::max(max_gpu_to_gpu_, max_from_gpus(BreadthFirstPaths(graph, dev_node), dev_node));
}

}  // namespace ringway::topology
