#include "topology/readers.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace ringway::topology {
namespace {

Inventory read_any(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (trimmed(text).empty()) throw_invalid("the file is empty");
  if (has("<graphs"))
    throw_invalid(
        "the file describes channels, not a machine; pass it to ringway channels --check");
  if (has("<system") || has("<topology") || trimmed(text).starts_with('<')) {
    const XmlFile file(text);
    if (is_named(file.root(), "system")) return read_nccl_xml(file);
    if (is_named(file.root(), "topology")) return read_hwloc_xml(file);
    file.refuse(file.root(), "is neither NCCL's <system> nor hwloc's <topology>");
  }
  return read_smi_table(text);
}

}  // namespace

Inventory read_machine(std::string_view text) {
  Inventory inventory = read_any(text);
  check_limits(inventory);
  return inventory;
}

}  // namespace ringway::topology
