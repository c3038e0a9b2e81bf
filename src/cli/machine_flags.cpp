#include "cli/machine_flags.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace ringway::cli {
namespace {

/// Such as "0,2,4-7".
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
                  "NCCL, RCCL or hwloc XML, or the output of `nvidia-smi topo -m`; - for standard "
                  "input;\nor one of " +
                      topology::built_in_names() + ".\nWithout it, this machine")
      ->type_name("FILE");
  parser
      .add_option("--gpu", gpu, "The GPUs, where the file does not say: h100, 4xa100, mi300x, ...")
      ->type_name("MODEL");
  parser
      .add_option("--network", network,
                  "One host's ports, where the file does not say: 8x400Gbit/s")
      ->type_name("NxRATE");
  parser.add_option("--gpus", gpus, "The job uses only these GPUs: 0,2,4-7")->type_name("LIST");
  parser.add_flag("--multi-node", multi_node, "The job has other nodes too");
  parser.add_flag("--no-merge", no_merge, "Leave an adapter's ports apart; a job fuses them");
  parser.add_flag("--no-intra-net", no_intra_net, "As with NCCL_NET_DISABLE_INTRA=1");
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
