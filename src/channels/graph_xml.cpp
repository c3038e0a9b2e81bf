#include "channels/graph_xml.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "topology/xml_file.hpp"

namespace ringway::channels {
namespace {

using topology::Graph;
using Element = pugi::xml_node;

constexpr int kRingId = 0;
constexpr int kTreeId = 1;
constexpr int kNvlsId = 3;

std::uint64_t device_id(const Graph& graph, int node, int dev) {
  return static_cast<std::uint64_t>(graph.nodes[node].host) << 56U |
         static_cast<std::uint64_t>(dev);
}

std::uint64_t id_of(const Graph& graph, const topology::GpuNode& gpu) {
  return device_id(graph, gpu.node, gpu.dev);
}
std::uint64_t id_of(const Graph& graph, const topology::NetNode& net) {
  return device_id(graph, net.node, net.port.dev);
}

void write_graph(const Graph& graph, int id, const Channels& channels, Element graphs) {
  // If the file held the fallback, NCCL would use it and not search.
  if (channels.list.empty() || channels.is_fallback) return;
  const ChannelSettings& settings = channels.settings;
  const auto set = [](Element element, const char* name, const auto& value) {
    element.append_attribute(name) = fmt::format("{}", value).c_str();
  };
  const auto type_name = [&](PathType type) {  // The format has no C2C or NET.
    return name_of(type == PathType::c2c ? PathType::pix : std::min(type, PathType::sys),
                   graph.library);
  };
  Element element = graphs.append_child("graph");
  set(element, "id", id);
  set(element, "pattern", static_cast<int>(settings.pattern));
  set(element, "crossnic", static_cast<int>(settings.cross_nic));
  set(element, "nchannels", channels.count());
  set(element, "speedintra", settings.intra);
  set(element, "speedinter", settings.inter);
  set(element, "latencyinter", 0);
  set(element, "typeintra", type_name(settings.intra_type));
  set(element, "typeinter", type_name(settings.inter_type));
  set(element, "samechannels", settings.same_channels ? 1 : 0);
  for (const Channel& channel : channels.list) {
    Element parent = element.append_child("channel");
    // Ranks are left out, so that one file works on every node.
    const auto add = [&](const char* kind, const auto& device) {
      const std::uint64_t number = id_of(graph, device);
      set(parent.append_child(kind), "dev",
          number < 10 ? std::to_string(number) : fmt::format("{:#x}", number));
    };
    if (channel.entry != kNone) add("net", graph.nets[channel.entry]);
    for (const int gpu : channel.gpus) add("gpu", graph.gpus[gpu]);
    if (channel.exit != kNone) add("net", graph.nets[channel.exit]);
  }
}

class GraphXmlReader {
 public:
  GraphXmlReader(const Graph& graph, std::string_view text) : graph_(graph), file_(text) {}

  [[nodiscard]] std::vector<GivenChannels> read() const {
    if (!topology::is_named(file_.root(), "graphs"))
      file_.refuse(file_.root(), "is the root element, but a graph file starts with <graphs>");
    std::vector<GivenChannels> given;
    for (const Element element : file_.root().children("graph")) {
      const int id = file_.integer_within(element, "id", 0, 4);
      if ((id == kRingId || id == kTreeId || id == kNvlsId) && !element.child("channel").empty())
        given.push_back({id, read_graph(element)});
    }
    if (given.empty()) file_.refuse(file_.root(), "has no channels");
    return given;
  }

 private:
  [[nodiscard]] Channels read_graph(Element element) const {
    const auto speed = [&](const char* name) {
      const double value = file_.real(element, name).value_or(0);
      if (value <= 0 || value > 1e6)
        file_.refuse(element, fmt::format("needs a positive {} in GB/s", name));
      return static_cast<Bandwidth>(value);
    };
    Channels channels{.settings = {.pattern = static_cast<ChannelPattern>(
                                       file_.integer_within(element, "pattern", 1, 5)),
                                   .intra = speed("speedintra"),
                                   .inter = speed("speedinter")}};
    for (const Element channel : element.children("channel"))
      channels.list.push_back(read_channel(channel, channels.settings.pattern));
    if (const int count = file_.integer_within(element, "nchannels", 0, 128);
        count != channels.count()) {
      file_.refuse(element,
                   fmt::format("has nchannels {}, but {} channels", count, channels.count()));
    }
    return channels;
  }

  [[nodiscard]] Channel read_channel(Element element, ChannelPattern pattern) const {
    Channel channel;
    std::vector<int> nets;
    for (const Element device : element) {
      if (topology::is_named(device, "net"))
        nets.push_back(
            find(graph_.nets, device, ". If this is one port of a multi-port NIC, add --no-merge"));
      if (!topology::is_named(device, "gpu")) continue;
      const auto by_rank =
          std::ranges::find(graph_.gpus, file_.integer(device, "rank"), &topology::GpuNode::rank);
      const int gpu = by_rank != graph_.gpus.end() ? static_cast<int>(by_rank - graph_.gpus.begin())
                                                   : find(graph_.gpus, device, "");
      // In old NVLS dumps, the entries after the head are uninitialised memory.
      if (pattern == ChannelPattern::nvls && !channel.gpus.empty()) continue;
      if (std::ranges::count(channel.gpus, gpu) > 0)
        file_.refuse(device, "appears twice in its channel");
      channel.gpus.push_back(gpu);
    }
    const std::size_t needed = pattern == ChannelPattern::nvls ? 1 : graph_.gpus.size();
    if (channel.gpus.size() != needed)
      file_.refuse(element, fmt::format("has {} GPUs, but needs {}", channel.gpus.size(), needed));
    if (nets.empty()) return channel;
    if (nets.size() != 2)
      file_.refuse(element,
                   fmt::format("has {} nets, but needs two: an entry and an exit", nets.size()));
    return {std::move(channel.gpus), nets[0], nets[1]};
  }

  template <class Device>
  [[nodiscard]] int find(const std::vector<Device>& devices, Element element,
                         std::string_view advice) const {
    const std::string_view text = file_.required(element, "dev");
    const auto found =
        std::ranges::find(devices, file_.hex(element, "dev"),
                          [&](const Device& device) { return id_of(graph_, device); });
    if (found == devices.end())
      file_.refuse(element,
                   fmt::format("has dev {} (hexadecimal), but the machine has no such device{}",
                               text, advice));
    return static_cast<int>(found - devices.begin());
  }

  const Graph& graph_;
  topology::XmlFile file_;
};

}  // namespace

std::string write_graph_xml(const Graph& graph, const NodeChannels& channels) {
  pugi::xml_document document;
  Element graphs = document.append_child("graphs");
  graphs.append_attribute("version") = 1;
  write_graph(graph, kRingId, channels.ring, graphs);
  write_graph(graph, kTreeId, channels.tree, graphs);
  write_graph(graph, kNvlsId, channels.nvls, graphs);
  return topology::to_text(document);
}

std::vector<GivenChannels> read_graph_xml(const Graph& graph, std::string_view text) {
  return GraphXmlReader(graph, text).read();
}

}  // namespace ringway::channels
