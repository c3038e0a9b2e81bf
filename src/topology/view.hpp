// A machine as the lowest rank of a job sees it.
#pragma once

#include <vector>

#include "topology/paths.hpp"

namespace ringway::topology {

struct JobShape {
  bool has_other_nodes = false;
  /// Whether GPUs of one machine use the network if it is wider than the path between them.
  bool prefers_network = true;
};

/// Here GPUs and nets are numbered as in the graph's lists.
class View {
 public:
  /// With every GPU of the job, also those that reach each other by the network alone.
  static View whole(Graph graph, const JobShape& job);
  /// With only the GPUs that the lowest rank reaches without the network.
  [[nodiscard]] View trimmed() const;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Paths& paths() const { return paths_; }
  /// Whether channels pass through the network, which trimming can also cause.
  [[nodiscard]] bool is_multi_node() const { return job_.has_other_nodes; }

  [[nodiscard]] const Path& gpu_to_gpu(int from, int to) const {
    return paths_.between(graph_.gpus[from].node, graph_.gpus[to].node);
  }
  [[nodiscard]] const Path& gpu_to_net(int gpu, int net) const {
    return paths_.between(graph_.gpus[gpu].node, graph_.nets[net].node);
  }
  [[nodiscard]] const Path& net_to_gpu(int net, int gpu) const {
    return paths_.between(graph_.nets[net].node, graph_.gpus[gpu].node);
  }

  /// The nearest have the widest path, and among those the best type.
  [[nodiscard]] std::vector<int> nearest_nets(int gpu) const;
  [[nodiscard]] std::vector<int> nearest_gpus(int net) const;
  /// Whether the net may write to the GPU's memory.
  [[nodiscard]] bool has_gdr(int gpu, int net) const;

 private:
  View(Graph graph, const JobShape& job);

  /// The node of its nearest CPU.
  [[nodiscard]] int own_cpu(int gpu) const;
  void detour(int from, int through, int to);
  void forbid_distant_p2p();
  void prefer_network();
  void mark_p2c();
  void relay_by_owner(int gpu, int net);

  Graph graph_;
  JobShape job_;
  Paths paths_;
};

}  // namespace ringway::topology
