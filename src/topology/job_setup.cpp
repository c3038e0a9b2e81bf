#include "topology/job_setup.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "topology/rates.hpp"

namespace ringway::topology {

void keep_gpus(Inventory& inventory, std::span<const int> devs) {
  std::set<int> missing(devs.begin(), devs.end());
  for (int rank = 0; PciDevice* const device : devices_where(inventory, has_gpu)) {
    const bool is_kept = std::ranges::count(devs, device->as_gpu().dev) > 0;
    device->as_gpu().rank = is_kept ? std::optional(rank++) : std::nullopt;
    missing.erase(device->as_gpu().dev);
  }
  if (!missing.empty()) throw_invalid("the machine has no GPU {}", *missing.begin());
}

void merge_ports(Inventory& inventory) {
  constexpr std::size_t kMaxMergedPorts = 8;
  std::map<int, int> next_dev;  // On each host, merged ports are numbered after all the others.
  std::map<std::pair<int, BusId>, std::size_t> group_of_adapter;
  std::vector<std::pair<int, std::vector<Port*>>> groups;
  for_each_device(inventory, [&](PciDevice& device, const Cpu& cpu) {
    for (Port& port : device.ports) {
      next_dev[cpu.host] = std::max(next_dev[cpu.host], port.dev + 1);
      if (!port.is_rdma() || device.kind != PciDevice::Kind::nic) continue;
      std::size_t& group =
          group_of_adapter.try_emplace({cpu.host, device.adapter()}, groups.size()).first->second;
      if (group < groups.size() && groups[group].second.size() == kMaxMergedPorts)
        group = groups.size();
      if (group == groups.size()) groups.emplace_back(cpu.host, std::vector<Port*>{});
      groups[group].second.push_back(&port);
    }
  });
  constexpr int kGone = -1;
  for (const auto& [host, ports] : groups) {
    if (ports.size() == 1) continue;
    Port& merged = *ports.front();
    double megabits = 8000.0 * port_bandwidth(merged);
    for (Port* const other : std::span{ports}.subspan(1)) {
      megabits += 8000.0 * port_bandwidth(*other);
      merged.name += "+" + other->name;
      other->dev = kGone;
    }
    merged.megabits = static_cast<int>(std::lround(std::min(megabits, 2e9)));
    merged.dev = next_dev[host]++;
  }
  for (PciDevice* const nic : devices_where(inventory, has_ports)) {
    std::erase_if(nic->ports, [](const Port& port) { return port.dev == kGone; });
  }
}

void drop_slower_ports(Inventory& inventory) {
  const std::vector<PciDevice*> nics = devices_where(inventory, has_ports);
  std::map<std::optional<std::uint64_t>, Bandwidth> fastest;
  for (const PciDevice* const nic : nics) {
    for (const Port& port : nic->ports)
      fastest[port.guid] = std::max(fastest[port.guid], port_bandwidth(port));
  }
  for (PciDevice* const nic : nics) {
    std::erase_if(nic->ports, [&](const Port& port) {
      return port.guid && port_bandwidth(port) < fastest[port.guid];
    });
  }
}

}  // namespace ringway::topology
