#include "cli/cluster_flags.hpp"

#include "channels/intra_host.hpp"
#include "fabric/readers.hpp"
#include "topology/completion.hpp"

namespace ringway::cli {
namespace {

template <class Parse>
auto parse_if_given(std::string_view what, const std::optional<std::string>& text,
                    const Parse& parse) {
  return text ? std::optional(parse(what, *text)) : std::nullopt;
}

}  // namespace

void ClusterFlags::add_to(CLI::App& parser) {
  parser
      .add_option("cluster", source,
                  "A cluster file, Slurm's topology.conf, or what ibnetdiscover prints;\n- for "
                  "standard input")
      ->type_name("FILE")
      ->required();
  parser.add_flag("--no-traffic", drops_traffic, "Leave out the file's competing traffic");
  const auto add = [&](const char* name, std::optional<std::string>& text, const char* kind,
                       const char* help) {
    parser.add_option(name, text, help)
        ->type_name(kind)
        ->group("For topology.conf, and from --latency on for ibnetdiscover");
  };
  add("--network", network, "NxRATE", "One host's ports: 8x400Gbit/s");
  add("--uplink", uplink, "RATE", "All the links from a switch to its parent");
  add("--oversubscription", oversubscription, "RATIO",
      "Instead: what is below a leaf over what is above it");
  add("--latency", latency, "TIME", "Of a link");
  add("--overhead", overhead, "TIME", "Of a step");
  add("--efficiency", efficiency, "SHARE", "Payload over line rate");
  add("--topology", topology, "FILE", "The inside of every host, as for `ringway topo`");
  add("--gpu", gpu, "MODEL", "Its GPUs, where that file does not say");
}

fabric::Cluster ClusterFlags::load() const {
  if (gpu && !topology) throw_invalid("--gpu needs --topology, such as dgx-h100");
  fabric::ClusterOptions options{
      .uplink_rate = parse_if_given("--uplink", uplink, parse_rate),
      .oversubscription = parse_if_given("--oversubscription", oversubscription, parse_ratio),
      .latency = parse_if_given("--latency", latency, parse_delay),
      .overhead = parse_if_given("--overhead", overhead, parse_delay),
      .efficiency = parse_if_given("--efficiency", efficiency, parse_fraction),
      .topology = topology.value_or(""),
      .gpu = gpu.value_or("")};
  if (const auto ports = topology::parse_hints(std::nullopt, network).network) {
    options.nics = ports->ports;
    options.nic_rate = ports->line_rate;
  }
  fabric::Cluster cluster = fabric::load_cluster(source, options, channels::load_intra_host);
  if (drops_traffic) {
    cluster.background_flows.clear();
    cluster.background_collectives.clear();
  }
  return cluster;
}

}  // namespace ringway::cli
