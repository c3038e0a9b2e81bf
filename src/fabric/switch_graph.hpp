// The switches of a cluster and the links between them, as a graph on which routes are found.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/cluster.hpp"

namespace ringway::fabric {

class SwitchGraph {
 public:
  /// An edge is one direction of `count` cables. Edge `e ^ 1` is the opposite direction of edge
  /// `e`.
  struct Edge {
    int from;  ///< `from` and `to` are nodes.
    int to;
    double capacity;  ///< This is the sum over all the cables.
    double latency;
    double queue;
    int count;
    int from_switch;  ///< These two are the ends of one of the cables.
    int to_switch;
  };

  /// With `merges_equivalent`, switches that have no hosts and have the same links become one node,
  /// and their links become one edge. Perfect load balancing loads such links equally, so nothing
  /// is lost, and a fat tree becomes a plain tree. Without it, each switch is a node and each cable
  /// is an edge.
  SwitchGraph(const Cluster& cluster, bool merges_equivalent);

  [[nodiscard]] int nodes() const { return static_cast<int>(edges_from_.size()); }
  [[nodiscard]] int node_of(int switch_index) const { return node_of_switch_[switch_index]; }
  [[nodiscard]] std::span<const int> switches_of(int node) const { return switches_[node]; }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
  [[nodiscard]] bool are_connected(int from, int to) const {
    return islands_[from] == islands_[to];
  }

  /// Returns the edges of all the shortest paths between two nodes, which must be connected. The
  /// edges into a node come before the edges out of it.
  [[nodiscard]] std::vector<int> shortest_paths(int from, int to);

  struct SpanningTree {
    std::vector<int> nodes;  ///< The nodes nearest to the root come first.
    /// Each node has its parent here. The root and unreachable nodes have `kNone`.
    std::vector<int> parents;
  };
  /// Returns the breadth-first tree from `root`.
  [[nodiscard]] SpanningTree tree_from(int root) const;

 private:
  struct SearchSide;
  void add_edges(const Edge& edge);
  void advance(SearchSide& side) const;

  std::vector<int> node_of_switch_;
  std::vector<std::vector<int>> switches_;
  std::vector<Edge> edges_;
  std::vector<std::vector<int>> edges_from_;
  std::vector<int> islands_;
  /// For each side of a search, these hold the time at which each node was reached. All searches
  /// advance one clock, so the lists never have to be cleared.
  std::vector<std::int64_t> reached_forward_, reached_backward_;
  std::int64_t clock_ = 0;
};

}  // namespace ringway::fabric
