// The path that NCCL takes between each two ends: GPUs, nets, CPUs and the NVSwitch.
#pragma once

#include <string_view>
#include <vector>

#include "topology/graph.hpp"

namespace ringway::topology {

/// The best comes first.
enum class PathType { loc, nvl, nvb, c2c, pix, pxb, p2c, pxn, phb, sys, net, dis };

std::string_view name_of(PathType type, Library library);

struct Path {
  PathType type = PathType::dis;
  Bandwidth bandwidth = 0;
  std::vector<int> links{};

  [[nodiscard]] int hops() const { return static_cast<int>(links.size()); }
};

class Paths {
 public:
  /// The shortest and widest paths, before any rule about who may use them.
  explicit Paths(const Graph& graph);

  /// Between nodes. One of the two is a GPU, or one is a CPU and the other a net.
  [[nodiscard]] const Path& between(int from, int to) const { return paths_[index(from, to)]; }
  Path& between(int from, int to) { return paths_[index(from, to)]; }

  [[nodiscard]] Bandwidth widest_between_cards() const { return between_cards_; }
  [[nodiscard]] Bandwidth widest_from_card_to_net() const { return card_to_net_; }

 private:
  [[nodiscard]] std::size_t index(int from, int to) const {
    return (end_of_node_[from] * ends_.size()) + end_of_node_[to];
  }

  std::vector<int> ends_;
  std::vector<std::size_t> end_of_node_;
  std::vector<Path> paths_;
  Bandwidth between_cards_ = 0;
  Bandwidth card_to_net_ = 0;
};

}  // namespace ringway::topology
