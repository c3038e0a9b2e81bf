// A machine as devices and directed links, in the order that NCCL would have them.
#pragma once

#include <string>
#include <vector>

#include "topology/inventory.hpp"

namespace ringway::topology {

inline constexpr int kNone = -1;

enum class NodeKind {
  gpu,   ///< A rank.
  card,  ///< Carries a GPU's links. RCCL has none, and puts them on the GPU.
  pci_switch,
  nvswitch,  ///< One stands for all.
  cpu,
  nic,
  net,  ///< A port.
};

enum class LinkKind { local, gpu_link, c2c, pci, between_cpus, port };

struct Link {
  int from;
  int to;
  LinkKind kind;
  Bandwidth bandwidth;
  int opposite = kNone;  ///< No path uses a link that has none.
  std::string text{};    ///< Such as "PCIe 4.0 x16".
};

struct Node {
  NodeKind kind;
  std::string name;
  int host = 0;
  int uplink = kNone;     ///< Toward its CPU.
  int sm = 0;             ///< Of a GPU or a card.
  Processor processor{};  ///< Of a CPU.
  PciIds ids{};
  std::vector<int> links{};  ///< Those that leave it. Their order breaks ties between paths.
};

struct GpuNode {
  int node;
  int card;
  int rank;
  int dev;
  bool gdr;
  std::string model;
  int listed_links;  ///< NVLinks or xGMI links, also those to GPUs that are not in the job.
};

struct NetNode {
  int node;
  Port port;
  Bandwidth bandwidth;
  int rail;
  int plane;
  int wire;        ///< The first net that is the same physical port.
  bool is_repeat;  ///< An earlier net has its number, and takes all that is sent to either.
};

struct Graph {
  explicit Graph(const Inventory& inventory);

  Library library;
  int hosts = 1;
  std::vector<Node> nodes;
  std::vector<Link> links;
  std::vector<GpuNode> gpus;
  std::vector<NetNode> nets;
  std::vector<int> cpus;   ///< Their nodes.
  std::vector<int> cards;  ///< Their nodes, those of GPUs that were trimmed too.
  int nvswitch = kNone;

  [[nodiscard]] int gpu_count() const { return static_cast<int>(gpus.size()); }
  [[nodiscard]] int net_count() const { return static_cast<int>(nets.size()); }
  [[nodiscard]] int lowest_sm() const;
  [[nodiscard]] const Processor& first_processor() const { return nodes[cpus.front()].processor; }
  /// In the device tree, in file order.
  [[nodiscard]] std::vector<int> children(int node) const;
  /// Such as "GPU0 -> CPU1".
  [[nodiscard]] std::string link_name(int link) const;
};

}  // namespace ringway::topology
