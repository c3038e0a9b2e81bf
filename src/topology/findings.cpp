#include "topology/findings.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "topology/catalog.hpp"
#include "topology/rates.hpp"

namespace ringway::topology {
namespace {

class Inspector {
 public:
  explicit Inspector(const Graph& graph) : graph_(graph) {}

  std::vector<Finding> run() && {
    compare_uplinks();
    check_starved_nics();
    count_gpu_links();
    check_link_ends();
    compare_neighbourhoods();
    check_gpu_direct();
    check_ports();
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::string_view gpu_link_word() const {
    return graph_.library == Library::nccl ? "NVLink" : "xGMI link";
  }
  [[nodiscard]] const Link& uplink_of(int node) const {
    return graph_.links[graph_.nodes[node].uplink];
  }

  /// A NIC is known by its first port.
  [[nodiscard]] const std::string& name_of(int node) const {
    return graph_
        .nodes[graph_.nodes[node].kind == NodeKind::nic ? graph_.children(node).front() : node]
        .name;
  }

  /// Unless there are no `nodes`, adds a finding that starts with their names.
  void report(const std::vector<int>& nodes, std::string_view text) {
    constexpr std::size_t kMaxNamed = 8;
    if (nodes.empty()) return;
    std::string names;
    for (std::size_t index = 0; index < std::min(nodes.size(), kMaxNamed); ++index)
      names += (index > 0 ? ", " : "") + name_of(nodes[index]);
    if (nodes.size() > kMaxNamed) names += fmt::format(" and {} more", nodes.size() - kMaxNamed);
    findings_.push_back({fmt::format("{}: {}", names, text), nodes});
  }

  template <class Test>
  [[nodiscard]] std::vector<int> cards_where(const Test& test) const {
    std::vector<int> cards;
    for (const GpuNode& gpu : graph_.gpus) {
      if (test(gpu)) cards.push_back(gpu.card);
    }
    return cards;
  }

  template <class Test>
  [[nodiscard]] std::vector<int> nets_where(const Test& test) const {
    std::vector<int> nets;
    for (const NetNode& net : graph_.nets) {
      if (test(net)) nets.push_back(net.node);
    }
    return nets;
  }

  /// The sum of `worth` over a node and all below it.
  template <class Worth>
  [[nodiscard]] float below(int node, const Worth& worth) const {
    float sum = worth(node);
    for (const int child : graph_.children(node)) sum += below(child, worth);
    return sum;
  }

  [[nodiscard]] bool leads_to_gpu(int node) const {
    return below(node, [&](int at) { return static_cast<float>(graph_.nodes[at].sm); }) > 0;
  }

  [[nodiscard]] float depth_of(int node) const {
    return graph_.nodes[node].uplink == kNone ? 0 : 1 + depth_of(uplink_of(node).to);
  }

  [[nodiscard]] Bandwidth rdma_below(int node) const {
    return below(node, [&](int at) {
      const auto net = std::ranges::find(graph_.nets, at, &NetNode::node);
      return net != graph_.nets.end() && net->port.is_rdma() ? net->bandwidth : 0;
    });
  }

  /// Siblings are devices of one make with the same job.
  void compare_uplinks() {
    std::map<std::tuple<NodeKind, unsigned, unsigned, float>, std::vector<int>> families;
    for (int node = 0; std::cmp_less(node, graph_.nodes.size()); ++node) {
      const Node& device = graph_.nodes[node];
      if (device.uplink == kNone || device.kind == NodeKind::net ||
          uplink_of(node).bandwidth == kUnlimited)
        continue;
      auto job = static_cast<float>(device.sm);
      if (device.kind == NodeKind::nic) job = rdma_below(node);
      if (device.kind == NodeKind::pci_switch && leads_to_gpu(node)) job = depth_of(node);
      if (job > 0)
        families[{device.kind, device.ids.vendor, device.ids.device, job}].push_back(node);
    }
    for (const auto& [key, family] : families) {
      const Link& widest = uplink_of(
          std::ranges::max(family, {}, [&](int node) { return uplink_of(node).bandwidth; }));
      std::map<std::string, std::vector<int>> narrow;
      for (const int node : family) {
        if (uplink_of(node).bandwidth < widest.bandwidth)
          narrow[uplink_of(node).text].push_back(node);
      }
      for (const auto& [text, nodes] : narrow) {
        report(nodes, fmt::format("on {} ({:g} GB/s), while siblings have {} ({:g} GB/s). Compare "
                                  "LnkSta with LnkCap in `lspci -vv`.",
                                  text, uplink_of(nodes.front()).bandwidth, widest.text,
                                  widest.bandwidth));
      }
    }
  }

  void check_starved_nics() {
    std::map<std::pair<Bandwidth, Bandwidth>, std::vector<int>> starved;
    for (int node = 0; std::cmp_less(node, graph_.nodes.size()); ++node) {
      if (graph_.nodes[node].kind != NodeKind::nic) continue;
      const bool is_known = std::ranges::any_of(findings_, [&](const Finding& finding) {
        return std::ranges::count(finding.nodes, node) > 0;
      });
      if (!is_known && uplink_of(node).bandwidth < 0.75 * rdma_below(node))
        starved[{uplink_of(node).bandwidth, rdma_below(node)}].push_back(node);
    }
    for (const auto& [rates, nics] : starved) {
      report(nics,
             fmt::format(
                 "the ports could carry {:g} GB/s, but the adapter's PCIe link counts for {:g}.",
                 rates.second, rates.first));
    }
  }

  void count_gpu_links() {
    if (graph_.gpus.size() < 2) return;
    const int most = std::ranges::max(graph_.gpus, {}, &GpuNode::listed_links).listed_links;
    std::map<int, std::vector<int>> short_of;
    for (const GpuNode& gpu : graph_.gpus) {
      if (gpu.listed_links < most) short_of[gpu.listed_links].push_back(gpu.card);
    }
    const std::string_view check =
        graph_.library == Library::nccl ? "nvidia-smi nvlink -s" : "amd-smi xgmi";
    for (const auto& [links, cards] : short_of) {
      // The two dies of an MI250 differ by design.
      if (graph_.library == Library::rccl && 2 * cards.size() >= graph_.gpus.size()) continue;
      report(cards, fmt::format("{} {}s, while other GPUs have {}. See `{}`.", links,
                                gpu_link_word(), most, check));
    }
    const GpuModel* const model = recognise_gpu(graph_.gpus.front().model, {});
    if (most == 0 && model != nullptr && model->links > 0) {
      report(graph_.cards, fmt::format("no {}s, though an {} has {}. See `{}`.", gpu_link_word(),
                                       model->name, model->links, check));
    }
  }

  void check_link_ends() {
    const auto has_link = [&](const auto& test) {
      return cards_where([&](const GpuNode& gpu) {
        return std::ranges::any_of(graph_.nodes[gpu.card].links,
                                   [&](int link) { return test(graph_.links[link]); });
      });
    };
    report(
        has_link([](const Link& link) { return link.from == link.to; }),
        fmt::format("{}s that lead back to the same GPU, and so carry nothing.", gpu_link_word()));
    report(has_link([](const Link& link) { return link.opposite == kNone; }),
           fmt::format("{}s that the GPU at the other end does not list; they are not used.",
                       gpu_link_word()));
  }

  /// A GPU's neighbourhood is its topmost switch, or else its CPU. Most should have the same NICs.
  void compare_neighbourhoods() {
    std::map<int, std::vector<int>> cards_in;
    for (const int card : graph_.cards) {
      int top = uplink_of(card).to;
      while (graph_.nodes[top].kind != NodeKind::cpu &&
             graph_.nodes[uplink_of(top).to].kind != NodeKind::cpu)
        top = uplink_of(top).to;
      cards_in[top].push_back(card);
    }
    std::map<Bandwidth, std::vector<int>> by_network;
    for (const auto& [top, cards] : cards_in) by_network[rdma_below(top)].push_back(top);
    for (const auto& [usual, tops] : by_network) {
      if (2 * tops.size() <= cards_in.size()) continue;
      for (const auto& [top, cards] : cards_in) {
        const Bandwidth own = rdma_below(top);
        if (own >= usual) continue;
        report(cards, fmt::format("{:g} Gbit/s of RDMA ports nearby, while most GPUs have {:g}. A "
                                  "NIC is missing, down or slow: see `ibstat`.",
                                  8 * own, 8 * usual));
      }
    }
  }

  void check_gpu_direct() {
    if (graph_.gpus.empty() ||
        nets_where([](const NetNode& net) { return net.port.is_rdma(); }).empty())
      return;
    constexpr std::string_view kOff =
        "GPUDirect RDMA is off, so network traffic passes through the CPU's memory.";
    report(nets_where([](const NetNode& net) { return net.port.is_rdma() && !net.port.gdr; }),
           fmt::format("{} Load the driver's peer-memory module, or use a kernel with DMA-BUF.",
                       kOff));
    report(cards_where([](const GpuNode& gpu) { return !gpu.gdr; }), kOff);
  }

  void check_ports() {
    report(nets_where([](const NetNode& net) { return net.is_repeat; }),
           "listed before, under the same number. Only the first entry is used.");
    if (!graph_.gpus.empty() && !graph_.nets.empty() &&
        std::ranges::none_of(graph_.nets, [](const NetNode& net) { return net.port.is_rdma(); })) {
      findings_.emplace_back().text =
          "There is no RDMA port: traffic between nodes goes over sockets.";
    }
  }

  const Graph& graph_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_faults(const Graph& graph) { return Inspector(graph).run(); }

}  // namespace ringway::topology
