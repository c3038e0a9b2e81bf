#include "fabric/switch_graph.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/union_find.hpp"

namespace ringway::fabric {
namespace {

std::vector<int> one_class_each(const Cluster& cluster) {
  std::vector<int> classes(cluster.switches.size());
  std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

/// Returns a class for each switch, by colour refinement: classes are split until the switches of
/// each class have the same links to every class. A switch with hosts is a class of its own.
std::vector<int> equivalence_classes(const Cluster& cluster) {
  constexpr int kMaxRounds = 32;
  std::vector<int> classes(cluster.switches.size(), kNone);
  for (const Host& host : cluster.hosts) {
    for (const Nic& nic : host.nics) {
      if (nic.to_switch != kNone) classes[nic.to_switch] = nic.to_switch;
    }
  }
  using Links = std::vector<std::tuple<int, double, double, double, int>>;
  std::size_t count = 0;
  for (int round = 0; round < kMaxRounds; ++round) {
    std::vector<Links> links(classes.size());
    for (const auto& [left, right, wire, cables] : cluster.links) {
      links[left].emplace_back(classes[right], wire.capacity(), wire.latency, wire.queue, cables);
      links[right].emplace_back(classes[left], wire.capacity(), wire.latency, wire.queue, cables);
    }
    std::map<std::pair<int, Links>, int> finer;
    for (std::size_t index = 0; index < classes.size(); ++index) {
      std::ranges::sort(links[index]);
      classes[index] =
          finer.emplace(std::pair{classes[index], std::move(links[index])}, finer.size())
              .first->second;
    }
    if (std::exchange(count, finer.size()) == finer.size()) return classes;
  }
  return one_class_each(cluster);
}

}  // namespace

SwitchGraph::SwitchGraph(const Cluster& cluster, bool merges_equivalent)
    : node_of_switch_(merges_equivalent ? equivalence_classes(cluster) : one_class_each(cluster)) {
  for (int index = 0; const int node : node_of_switch_) {
    switches_.resize(std::max<std::size_t>(switches_.size(), node + 1));
    switches_[node].push_back(index++);
  }
  edges_from_.resize(switches_.size());
  reached_forward_.resize(switches_.size());
  reached_backward_.resize(switches_.size());

  UnionFind islands(switches_.size());
  std::map<std::tuple<int, int, double, double, double>, int> bundles;
  for (auto [left, right, wire, cables] : cluster.links) {
    if (node_of(left) > node_of(right)) std::swap(left, right);
    const Edge cable{node_of(left), node_of(right), wire.capacity(), wire.latency, wire.queue, 1,
                     left,          right};
    islands.join(cable.from, cable.to);
    if (!merges_equivalent) {
      for (int count = 0; count < cables; ++count) add_edges(cable);
      continue;
    }
    const auto [entry, is_new] = bundles.emplace(
        std::tuple{cable.from, cable.to, cable.capacity, cable.latency, cable.queue},
        edges_.size());
    if (is_new) add_edges(cable);
    for (Edge& edge : std::span{edges_}.subspan(entry->second, 2)) {
      edge.count = cables + (is_new ? 0 : edge.count);
      edge.capacity = edge.count * cable.capacity;
    }
  }
  for (int node = 0; node < nodes(); ++node) islands_.push_back(islands.find(node));
}

void SwitchGraph::add_edges(const Edge& edge) {
  for (const Edge& each : {edge, Edge{edge.to, edge.from, edge.capacity, edge.latency, edge.queue,
                                      edge.count, edge.to_switch, edge.from_switch}}) {
    edges_from_[each.from].push_back(static_cast<int>(edges_.size()));
    edges_.push_back(each);
  }
}

/// One side of a bidirectional breadth-first search. The cheaper side advances, so the search can
/// avoid listing the many links of a spine.
struct SwitchGraph::SearchSide {
  std::vector<std::int64_t>& reached;
  std::int64_t start;
  std::int64_t now;
  std::vector<int> frontier;
  std::vector<int> edges{};  ///< These point away from the side's start.
};

void SwitchGraph::advance(SearchSide& side) const {
  ++side.now;
  for (const int node : std::exchange(side.frontier, {})) {
    for (const int edge : edges_from_[node]) {
      const int next = edges_[edge].to;
      if (side.reached[next] < side.start) {
        side.reached[next] = side.now;
        side.frontier.push_back(next);
      }
      if (side.reached[next] == side.now) side.edges.push_back(edge);
    }
  }
}

std::vector<int> SwitchGraph::shortest_paths(int from, int to) {
  const std::int64_t start = ++clock_;
  SearchSide forward{reached_forward_, start, start, {from}};
  SearchSide backward{reached_backward_, start, start, {to}};
  forward.reached[from] = backward.reached[to] = start;
  const auto effort = [&](const SearchSide& side) {
    std::size_t edges = 0;
    for (const int node : side.frontier) edges += edges_from_[node].size();
    return edges;
  };
  const auto is_met = [&](int node) {
    return std::min(forward.reached[node], backward.reached[node]) >= start;
  };
  while (std::ranges::none_of(forward.frontier, is_met)) {
    advance(effort(forward) <= effort(backward) ? forward : backward);
  }

  // Now walk back from where the sides met, and mark the nodes on the way with a later time.
  const std::int64_t mark = clock_ = std::max(forward.now, backward.now) + 1;
  for (const int node : forward.frontier) {
    if (is_met(node)) forward.reached[node] = backward.reached[node] = mark;
  }
  std::vector<int> found;
  for (const SearchSide* const side : {&forward, &backward}) {
    for (const int edge : side->edges | std::views::reverse) {
      if (side->reached[edges_[edge].to] != mark) continue;
      side->reached[edges_[edge].from] = mark;
      found.push_back(side == &forward ? edge : edge ^ 1);
    }
    if (side == &forward) std::ranges::reverse(found);
  }
  return found;
}

SwitchGraph::SpanningTree SwitchGraph::tree_from(int root) const {
  SpanningTree tree{{root}, std::vector(nodes(), kNone)};
  for (std::size_t next = 0; next < tree.nodes.size(); ++next) {
    const int node = tree.nodes[next];
    for (const int edge : edges_from_[node]) {
      const int child = edges_[edge].to;
      if (child == root || tree.parents[child] != kNone) continue;
      tree.parents[child] = node;
      tree.nodes.push_back(child);
    }
  }
  return tree;
}

}  // namespace ringway::fabric
