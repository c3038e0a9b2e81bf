#include "topology/machine.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text_file.hpp"
#include "topology/job.hpp"
#include "topology/readers.hpp"

namespace ringway::topology {
namespace {

constexpr const char* kThisMachine = "this machine";

Inventory read_source(const std::optional<std::string>& source) {
  if (!source) return read_this_machine();
  std::error_code ignored;
  if (*source == "-" || std::filesystem::is_regular_file(*source, ignored))
    return read_machine(read_text(*source, kMaxFileBytes));
  if (std::optional<Inventory> built_in = built_in_machine(*source)) return std::move(*built_in);
  if (!std::filesystem::exists(*source, ignored))
    throw_invalid("there is no such file, nor is it one of {}", built_in_names());
  return read_machine(read_text(*source, kMaxFileBytes));
}

}  // namespace

Machine load_machine(const MachineRequest& request) {
  return with_error_context(request.source.value_or(kThisMachine),
                            [&] { return make_machine(read_source(request.source), request); });
}

Machine make_machine(Inventory inventory, const MachineRequest& request) {
  complete(inventory, request.hints);
  if (request.gpus) keep_gpus(inventory, *request.gpus);
  if (request.merges_ports) merge_ports(inventory);
  if (inventory.library == Library::rccl) drop_slower_ports(inventory);

  View whole = View::whole(Graph(inventory), request.job);
  View view = whole.trimmed();
  std::vector<Finding> findings = find_faults(whole.graph());
  for (std::string& text : inventory.oddities) findings.push_back({std::move(text)});
  if (const int seen = view.graph().gpu_count(); seen < whole.graph().gpu_count()) {
    findings.push_back(
        {fmt::format("The lowest rank reaches only {} of the {} GPUs without the network, so this "
                     "is searched as several nodes. "
                     "Where a NIC is wider than the path between GPUs, NCCL_NET_DISABLE_INTRA=1 "
                     "(--no-intra-net) prevents that.",
                     seen, whole.graph().gpu_count())});
  }
  if (whole.graph().gpu_count() > 1)
    inventory.assumptions.emplace_back(
        "The driver allows peer-to-peer access, and no variable changes the defaults.");
  return {request.source.value_or(kThisMachine), std::move(whole), std::move(view),
          std::move(inventory.assumptions), std::move(findings)};
}

}  // namespace ringway::topology
