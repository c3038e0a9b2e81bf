#include "topology/graph.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "topology/rates.hpp"

namespace ringway::topology {
namespace {

/// The generation of a Broadcom switch, which shows itself as two levels, or 0.
int broadcom_generation(const PciIds& ids, unsigned level) {
  if (ids.vendor != 0x1000 || ids.subsystem_vendor != 0x1000) return 0;
  if (ids.device == 0xc010 && ids.subsystem_device >> 12U == 0xa) return 4;
  return ids.device == 0xc030 && ids.subsystem_device >> 12U == level ? 5 : 0;
}

class Builder {
 public:
  Builder(const Inventory& inventory, Graph& graph) : inventory_(inventory), graph_(graph) {}

  void build() {
    for (const Cpu& cpu : inventory_.cpus) graph_.hosts = std::max(graph_.hosts, cpu.host + 1);
    for (const Cpu& cpu : inventory_.cpus) add_cpu(cpu);
    for (const Placed& card : cards_) add_gpu_links(card);
    for (const Placed& card : cards_) {
      if (card.device->its_gpu().c2c > 0)
        join(card.node, card.cpu, LinkKind::c2c, card.device->its_gpu().c2c, "C2C");
    }
    for (const Placed& bridge : switches_) add_side_links(bridge);
    for (const Placed& bridge : switches_) flatten(bridge);
    join_cpus();
    for (Node& node : graph_.nodes) {
      std::ranges::stable_partition(node.links, [&](int link) { return link != node.uplink; });
    }
  }

 private:
  struct Placed {
    const Device* device;
    int node;
    int cpu;
  };
  using Address = std::pair<int, BusId>;  // With the host.

  int add_node(NodeKind kind, int host, const std::string& name) {
    const bool is_on_one_of_many = graph_.hosts > 1 && kind != NodeKind::nvswitch;
    graph_.nodes.push_back(
        {kind, is_on_one_of_many ? fmt::format("h{}/{}", host, name) : name, host});
    return static_cast<int>(graph_.nodes.size()) - 1;
  }

  /// A second link of a kind adds to the first. Wider links move to the front.
  int connect(int from, int to, LinkKind kind, Bandwidth bandwidth, const std::string& text) {
    const auto [entry, is_new] = links_.try_emplace({from, to, kind}, graph_.links.size());
    const int link = entry->second;
    std::vector<int>& order = graph_.nodes[from].links;
    if (is_new) {
      graph_.links.push_back({.from = from, .to = to, .kind = kind, .bandwidth = 0, .text = text});
      order.push_back(link);
      if (const auto back = links_.find({to, from, kind}); back != links_.end()) {
        graph_.links[link].opposite = back->second;
        graph_.links[back->second].opposite = link;
      }
    }
    const Bandwidth sum = graph_.links[link].bandwidth += bandwidth;
    auto place = std::ranges::find(order, link);
    for (; place != order.begin() && graph_.links[place[-1]].bandwidth < sum; --place)
      std::swap(*place, place[-1]);
    return link;
  }

  int join(int from, int to, LinkKind kind, Bandwidth bandwidth, const std::string& text) {
    const int link = connect(from, to, kind, bandwidth, text);
    connect(to, from, kind, bandwidth, text);
    return link;
  }

  void hang(int node, int parent, const Device& device) {
    const Uplink uplink = device.kind == Device::Kind::board_nic
                              ? Uplink{kUnlimited, "outside the PCI tree"}
                              : device.uplink;
    const int link = join(node, parent, LinkKind::pci, uplink.bandwidth, uplink.text);
    graph_.nodes[node].ids = device.ids;
    graph_.nodes[node].uplink = link;
  }

  void add_cpu(const Cpu& cpu) {
    const int node = add_node(NodeKind::cpu, cpu.host, fmt::format("CPU{}", cpu.numa));
    graph_.nodes[node].processor = cpu.processor;
    graph_.cpus.push_back(node);
    for (const Device& device : cpu.devices) add_device(device, node, node);
  }

  void add_device(const Device& device, int parent, int cpu) {
    const int host = graph_.nodes[cpu].host;
    if (device.kind == Device::Kind::bridge) {
      const int node = add_node(NodeKind::pci_switch, host, "switch " + format_bus_id(device.bus));
      switches_.push_back({&device, node, cpu});
      switch_at_.try_emplace({host, device.bus}, node);
      for (const Device& child : device.children) add_device(child, node, cpu);
      hang(node, parent, device);
    } else if (device.gpu && device.gpu->rank) {
      const int card = add_gpu(*device.gpu, *device.gpu->rank, host);
      cards_.push_back({&device, card, cpu});
      card_at_.try_emplace({host, device.bus}, card);
      hang(card, parent, device);
    } else if (has_ports(device)) {
      add_nic(device, parent, host);
    }
  }

  int add_gpu(const Gpu& gpu, int rank, int host) {
    const std::string name = fmt::format("GPU{}", gpu.dev);
    const int node = add_node(NodeKind::gpu, host, name);
    const bool has_card = graph_.library == Library::nccl;
    const int card = has_card ? add_node(NodeKind::card, host, name) : node;
    if (has_card) join(node, card, LinkKind::local, kUnlimited, "");
    graph_.nodes[node].sm = graph_.nodes[card].sm = has_card ? gpu.sm : 60;
    const std::string architecture = has_card ? fmt::format("sm_{}", gpu.sm) : gpu.gcn;
    graph_.gpus.push_back({node, card, rank, gpu.dev, gpu.gdr,
                           gpu.model.empty() ? architecture : gpu.model, gpu.link_count()});
    graph_.cards.push_back(card);
    return card;
  }

  /// An adapter's functions are one NIC. So are all of a host's ports outside the PCI tree, which
  /// NCCL hangs on the first CPU that has any.
  void add_nic(const Device& device, int parent, int host) {
    const bool is_on_board = device.kind == Device::Kind::board_nic;
    const auto [entry, is_new] = nic_at_.try_emplace(
        {host, is_on_board ? ~BusId{0} : device.adapter()}, graph_.nodes.size());
    const int nic = entry->second;
    if (is_new)
      add_node(NodeKind::nic, host, is_on_board ? "NIC" : "NIC " + format_bus_id(device.bus));
    for (const Port& port : device.ports) add_net(port, nic, host);
    if (is_new) hang(nic, parent, device);
  }

  void add_net(const Port& port, int nic, int host) {
    const int node = add_node(NodeKind::net, host, port.name);
    const Bandwidth bandwidth = port_bandwidth(port);
    const int link =
        join(node, nic, LinkKind::port, bandwidth, fmt::format("{:g} Gbit/s", 8 * bandwidth));
    graph_.nodes[node].uplink = link;
    const int index = graph_.net_count();
    // Rails that the file does not number are negative, so that they differ from those it does.
    const int adapter = port.guid ? adapters_.try_emplace(*port.guid, index).first->second : index;
    graph_.nets.push_back({.node = node,
                           .port = port,
                           .bandwidth = bandwidth,
                           .rail = port.rail.value_or(-1 - adapter),
                           .plane = port.plane.value_or(port.number),
                           .wire = wires_.try_emplace({adapter, port.number}, index).first->second,
                           .is_repeat = !net_at_.try_emplace({host, port.dev}, node).second});
  }

  void add_gpu_links(const Placed& card) {
    const Gpu& gpu = card.device->its_gpu();
    const char* const text = graph_.library == Library::nccl ? "NVLink" : "xGMI";
    for (const GpuLink& link : gpu.links) {
      const Bandwidth bandwidth =
          static_cast<float>(link.count) * gpu_link_bandwidth(gpu, graph_.library);
      if (link.to == GpuLink::To::gpu) {
        const auto peer = card_at_.find({graph_.nodes[card.node].host, link.target});
        if (peer != card_at_.end())
          connect(card.node, peer->second, LinkKind::gpu_link, bandwidth, text);
        continue;
      }
      if (link.to == GpuLink::To::nvswitch && graph_.nvswitch == kNone) {
        graph_.nvswitch = add_node(NodeKind::nvswitch, 0, "NVSwitch");
      }
      join(card.node, link.to == GpuLink::To::cpu ? card.cpu : graph_.nvswitch, LinkKind::gpu_link,
           bandwidth, text);
    }
  }

  void add_side_links(const Placed& bridge) {
    for (const BusId target : bridge.device->side_links) {
      const auto peer = switch_at_.find({graph_.nodes[bridge.node].host, target});
      if (peer != switch_at_.end())
        connect(bridge.node, peer->second, LinkKind::local, kUnlimited, "between switches");
    }
  }

  /// Gives the children of a Broadcom switch's lower level to its upper one.
  void flatten(const Placed& top) {
    const int generation = broadcom_generation(top.device->ids, 0);
    if (generation == 0) return;
    std::vector<int>& links = graph_.nodes[top.node].links;
    std::vector<int> absorbed;
    std::erase_if(links, [&](int link) {
      const int below = graph_.links[link].to;
      const bool is_part = graph_.nodes[below].uplink == graph_.links[link].opposite &&
                           graph_.nodes[below].kind == NodeKind::pci_switch &&
                           broadcom_generation(graph_.nodes[below].ids, 1) == generation;
      if (is_part) absorbed.push_back(below);
      return is_part;
    });
    for (const int below : absorbed) {
      const int uplink = std::exchange(graph_.nodes[below].uplink, kNone);
      for (const int link : std::exchange(graph_.nodes[below].links, {})) {
        if (link == uplink || graph_.links[link].opposite == kNone) continue;
        graph_.links[link].from = graph_.links[graph_.links[link].opposite].to = top.node;
        links.push_back(link);
      }
    }
  }

  void join_cpus() {
    for (const int from : graph_.cpus) {
      for (const int to : graph_.cpus) {
        if (from == to || graph_.nodes[from].host != graph_.nodes[to].host) continue;
        connect(from, to, LinkKind::between_cpus,
                bandwidth_between_cpus(graph_.nodes[from].processor, graph_.library),
                "between CPUs");
      }
    }
  }

  const Inventory& inventory_;
  Graph& graph_;
  std::vector<Placed> cards_, switches_;
  std::map<Address, int> card_at_, switch_at_, nic_at_, net_at_;
  std::map<std::uint64_t, int> adapters_;
  std::map<std::pair<int, int>, int> wires_;
  std::map<std::tuple<int, int, LinkKind>, int> links_;
};

}  // namespace

Graph::Graph(const Inventory& inventory) : library(inventory.library) {
  Builder(inventory, *this).build();
}

int Graph::lowest_sm() const {
  const auto sm_of = [&](const GpuNode& gpu) { return nodes[gpu.node].sm; };
  return sm_of(std::ranges::min(gpus, {}, sm_of));
}

std::vector<int> Graph::children(int node) const {
  std::vector<int> below;
  for (const int link : nodes[node].links) {
    if (links[link].opposite != kNone && links[link].opposite == nodes[links[link].to].uplink)
      below.push_back(links[link].to);
  }
  std::ranges::sort(below);
  return below;
}

std::string Graph::link_name(int link) const {
  return fmt::format("{} -> {}", nodes[links[link].from].name, nodes[links[link].to].name);
}

}  // namespace ringway::topology
