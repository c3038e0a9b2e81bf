#include "cli/machine_flags.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace ringway::cli {
namespace {

/// Parses a list such as "0,2,4-7".
std::vector<int> parse_devices(std::string_view text) {
  constexpr int kHighest = 4095;
  std::vector<int> devices;
  for (const std::string& part : split(text, ", ")) {
    const std::size_t dash = part.find('-');
    const int first = parse_integer("the GPU in --gpus", part.substr(0, dash), 0, kHighest);
    const int last =
        dash == std::string::npos
            ? first
            : parse_integer("the GPU in --gpus", part.substr(dash + 1), first, kHighest);
    for (int device = first; device <= last; ++device) devices.push_back(device);
  }
  if (devices.empty()) throw_invalid("--gpus needs device numbers, such as 0,2,4-7");
  return devices;
}

}  // namespace

void MachineFlags::add_to(CLI::App& parser) {
  parser
      .add_option("file", source,
                  "XML from NCCL, RCCL or hwloc, or the output of `nvidia-smi topo -m` (- for "
                  "standard input),\nor a built-in machine: " +
                      topology::built_in_names() + ".\nThe default is this machine")
      ->type_name("FILE");
  parser
      .add_option("--gpu", gpu,
                  "GPU model, if the file does not give one: h100, 4xa100, mi300x, ...")
      ->type_name("MODEL");
  parser
      .add_option("--network", network,
                  "Network ports per host, if the file does not give them: 8x400Gbit/s")
      ->type_name("NxRATE");
  parser.add_option("--gpus", gpus, "Use only these GPUs: 0,2,4-7")->type_name("LIST");
  parser.add_flag("--multi-node", multi_node, "Assume that the job has several nodes");
  parser.add_flag("--no-merge", no_merge,
                  "Do not merge the ports of one NIC (NCCL merges them by default)");
  parser.add_flag("--no-intra-net", no_intra_net,
                  "Never use the network inside a host, like NCCL_NET_DISABLE_INTRA=1");
}

topology::Machine MachineFlags::load() const {
  return topology::load_machine(
      {.source = source,
       .hints = topology::parse_hints(gpu, network),
       .gpus = gpus ? std::optional(parse_devices(*gpus)) : std::nullopt,
       .merges_ports = !no_merge,
       .job = {.has_other_nodes = multi_node, .prefers_network = !no_intra_net}});
}

}  // namespace ringway::cli
