// The best path between each two endpoints of a graph. The endpoints are the GPUs, the nets, the
// CPUs and the NVSwitch.
#pragma once

#include <string_view>
#include <vector>

#include "topology/graph.hpp"

namespace ringway::topology {

/// NCCL's path types, from the best to the worst. docs/topology.md explains the names.
enum class PathType { loc, nvl, nvb, c2c, pix, pxb, p2c, pxn, phb, sys, net, dis };

std::string_view name_of(PathType type, Library library);

struct Path {
  PathType type = PathType::dis;
  Bandwidth bandwidth = 0;  ///< This is the bandwidth of the slowest link.
  std::vector<int> links{};

  [[nodiscard]] int hops() const { return static_cast<int>(links.size()); }
};

class Paths {
 public:
  /// Finds the best paths over the links alone. `System` then applies NCCL's rules on their use.
  explicit Paths(const Graph& graph);

  /// Takes node indices. One of the nodes must be a GPU, or else one a CPU and the other a net.
  [[nodiscard]] const Path& between(int from, int to) const { return paths_[index(from, to)]; }
  Path& between(int from, int to) { return paths_[index(from, to)]; }

  // These give `maxBw` of NCCL's ncclTopoSearchInit, for one node and for many.
  [[nodiscard]] Bandwidth max_gpu_to_gpu() const { return max_gpu_to_gpu_; }
  [[nodiscard]] Bandwidth max_gpu_to_net() const { return max_gpu_to_net_; }

 private:
  [[nodiscard]] std::size_t index(int from, int to) const {
    return (end_of_node_[from] * ends_.size()) + end_of_node_[to];
  }

  std::vector<int> ends_;
  std::vector<std::size_t> end_of_node_;
  std::vector<Path> paths_;
  Bandwidth max_gpu_to_gpu_ = 0;
  Bandwidth max_gpu_to_net_ = 0;
};

}  // namespace ringway::topology
