// Reads the local machine with hwloc, and adds the port and link speeds from sysfs.
#include <hwloc.h>

#include <fstream>
#include <memory>

#include "base/errors.hpp"
#include "topology/rates.hpp"
#include "topology/readers.hpp"

namespace ringway::topology {
namespace {

std::string hwloc_export() {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw_errno("start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(
      handle, hwloc_topology_destroy);
  hwloc_topology_set_io_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  char* buffer = nullptr;
  int bytes = 0;
  if (hwloc_topology_load(handle) != 0 ||
      hwloc_topology_export_xmlbuffer(handle, &buffer, &bytes, 0) != 0) {
    throw_errno("read this machine with hwloc");
  }
  std::string text = buffer;
  hwloc_free_xmlbuffer(handle, buffer);
  return text;
}

/// The number that a file of sysfs starts with, or 0.
double number_in(const std::string& path) {
  double number = 0;
  std::ifstream(path) >> number;
  return number;
}

std::optional<int> line_rate(const Port& port) {
  const double megabits =
      port.is_rdma() ? 1000 * number_in(fmt::format("/sys/class/infiniband/{}/ports/{}/rate",
                                                    port.name, port.number))
                     : number_in(fmt::format("/sys/class/net/{}/speed", port.name));
  return megabits > 0 ? std::optional(static_cast<int>(megabits)) : std::nullopt;
}

/// hwloc reports the link's current speed, which an idle GPU lowers. NCCL reads the highest speed
/// that both ends support. The width is the current one, because lost lanes do not come back.
void read_uplink(PciDevice& device) {
  const std::string folder = "/sys/bus/pci/devices/" + format_bus_id(device.bus);
  const auto generation_in = [](const std::string& path) {
    std::string speed;
    std::getline(std::ifstream(path), speed);
    return pcie_generation(speed);
  };
  const auto own = generation_in(folder + "/max_link_speed");
  const auto width = static_cast<int>(number_in(folder + "/current_link_width"));
  if (!own || width < 1 || width > 32) return;
  device.uplink = pcie_uplink(
      std::min(*own, generation_in(folder + "/../max_link_speed").value_or(*own)), width);
}

}  // namespace

Inventory read_this_machine() {
  Inventory inventory = read_machine(hwloc_export());
  for_each_device(inventory, [](PciDevice& device, const Cpu& /*cpu*/) {
    if (device.kind != PciDevice::Kind::board_nic) read_uplink(device);
    for (Port& port : device.ports) port.megabits = line_rate(port);
  });
  return inventory;
}

}  // namespace ringway::topology
