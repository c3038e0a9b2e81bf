// The switches and the links between them, as a graph to route on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/cluster.hpp"

namespace ringway::fabric {

class SwitchGraph {
 public:
  /// One direction of `count` cables. Edge `e ^ 1` is the other.
  struct Edge {
    int from;  ///< Nodes.
    int to;
    double capacity;  ///< Of all the cables.
    double latency;
    int count;
    int from_switch;  ///< The ends of one of the cables.
    int to_switch;
  };

  /// With `folds`, switches that have no hosts and are linked alike become one node, and their
  /// links one edge. Spreading loads such links alike, so nothing is lost, and a fat tree becomes a
  /// plain one. Without it, each cable is an edge.
  SwitchGraph(const Cluster& cluster, bool folds);

  [[nodiscard]] int nodes() const { return static_cast<int>(leaving_.size()); }
  [[nodiscard]] int node_of(int switch_index) const { return node_of_switch_[switch_index]; }
  [[nodiscard]] std::span<const int> switches_of(int node) const { return switches_[node]; }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
  [[nodiscard]] std::span<const int> leaving(int node) const { return leaving_[node]; }
  [[nodiscard]] bool are_joined(int from, int to) const { return islands_[from] == islands_[to]; }

  /// The edges of all paths with the fewest hops between joined nodes. Those into a node come
  /// before those out of it.
  [[nodiscard]] std::vector<int> shortest_paths(int from, int to);

  struct Tree {
    std::vector<int> nodes;    ///< The nearest to the root first.
    std::vector<int> parents;  ///< By node; `kNone` for the root and for other islands.
  };
  [[nodiscard]] Tree tree_from(int root) const;

 private:
  struct Side;
  void add_edges(const Edge& edge);
  void advance(Side& side) const;

  std::vector<int> node_of_switch_;
  std::vector<std::vector<int>> switches_;
  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_;
  std::vector<int> islands_;
  /// For each side of a search: when each node was reached, by a clock that all searches advance.
  std::vector<std::int64_t> reached_forward_, reached_backward_;
  std::int64_t clock_ = 0;
};

}  // namespace ringway::fabric
