// The formats that describe a machine.
#pragma once

#include <string>
#include <string_view>

#include "topology/inventory.hpp"
#include "topology/xml_file.hpp"

namespace ringway::topology {

/// Tells the format from the content.
Inventory read_machine(std::string_view text);

/// What NCCL_TOPO_DUMP_FILE and RCCL write, or a skeleton for NCCL_TOPO_FILE.
Inventory read_nccl_xml(const XmlFile& file);
/// What `lstopo` writes, in versions 1 to 3.
Inventory read_hwloc_xml(const XmlFile& file);
/// What `nvidia-smi topo -m` prints.
Inventory read_smi_table(std::string_view text);
Inventory read_this_machine();

}  // namespace ringway::topology
