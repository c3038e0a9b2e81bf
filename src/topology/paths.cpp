#include "topology/paths.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "topology/rates.hpp"

namespace ringway::topology {
namespace {

/// The paths to one node from all others, found breadth first.
class Spread {
 public:
  Spread(const Graph& graph, int destination)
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
  struct Reach {
    PathType type = PathType::dis;
    Bandwidth bandwidth = 0;
    int hops = 0;
    int step = kNone;
  };
  /// A path keeps the rest that it was made with, even if the next node later finds a better one.
  struct Step {
    int link;
    int next;
  };

  [[nodiscard]] NodeKind kind_of(int node) const { return graph_.nodes[node].kind; }

  [[nodiscard]] bool may_cross(const Link& link) const {
    if (link.from == destination_) return true;
    if (kind_of(link.from) == NodeKind::gpu) return false;
    if (kind_of(link.from) != NodeKind::card || kind_of(link.to) == NodeKind::gpu) return true;
    const Reach& here = best_[link.from];
    if (here.type == PathType::loc) return true;  // The destination's own card.
    return link.kind == LinkKind::gpu_link && kind_of(link.to) == NodeKind::card &&
           here.hops <= (kind_of(destination_) == NodeKind::gpu ? 2 : 1);
  }

  [[nodiscard]] PathType type_of(const Link& link) const {
    const auto ends = std::array{kind_of(link.from), kind_of(link.to)};
    if (std::ranges::count(ends, NodeKind::pci_switch) == 2) return PathType::pxb;
    switch (link.kind) {
      case LinkKind::gpu_link:
        return ends[0] == NodeKind::card && best_[link.from].type == PathType::nvl ? PathType::nvb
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

  [[nodiscard]] bool is_better(const Reach& offer, const Reach& held) const {
    if (graph_.library == Library::rccl) {
      return offer.bandwidth > held.bandwidth && (held.bandwidth == 0 || offer.hops <= held.hops);
    }
    return std::tuple(offer.type, -offer.bandwidth, offer.hops) <
           std::tuple(held.type, -held.bandwidth, held.hops);
  }

  /// Offers the far end of `link` the path through its near end. Like NCCL, it rates the link in
  /// the direction of the search, which is opposite to the path's.
  bool extend(const Link& link) {
    if (link.opposite == kNone || !may_cross(link)) return false;
    const Reach& here = best_[link.from];
    const Reach offer{std::max(here.type, type_of(link)), std::min(here.bandwidth, link.bandwidth),
                      here.hops + 1, static_cast<int>(steps_.size())};
    if (!is_better(offer, best_[link.to])) return false;
    steps_.push_back({link.opposite, here.step});
    best_[link.to] = offer;
    return true;
  }

  const Graph& graph_;
  int destination_;
  std::vector<Reach> best_;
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
    Spread spread(graph, to);
    for (const int from : ends_) {
      const NodeKind kind = graph.nodes[from].kind;
      if (kind == NodeKind::gpu || kind != graph.nodes[to].kind)
        between(from, to) = spread.path_from(from);
    }
    return spread;
  };
  const auto widest_from_card = [&](const Spread& spread, int other_than) {
    Bandwidth widest = 0;
    for (const int card : graph.cards) {
      if (card != other_than) widest = std::max(widest, spread.bandwidth_from(card));
    }
    return widest;
  };
  for (const int cpu : graph.cpus) fill(cpu);
  for (const GpuNode& gpu : graph.gpus) fill(gpu.node);
  if (graph.nvswitch != kNone) fill(graph.nvswitch);
  for (const NetNode& net : graph.nets) {
    if (!net.is_repeat)
      card_to_net_ = std::max(card_to_net_, widest_from_card(fill(net.node), kNone));
  }
  for (const int card : graph.cards)
    between_cards_ = std::max(between_cards_, widest_from_card(Spread(graph, card), card));
}

}  // namespace ringway::topology
