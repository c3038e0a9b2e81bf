#include "topology/inventory.hpp"

#include <algorithm>
#include <charconv>

#include "base/errors.hpp"

namespace ringway::topology {

int Gpu::link_count() const {
  int count = 0;
  for (const GpuLink& link : links) count += link.count;
  return count;
}

void note(std::vector<std::string>& remarks, std::string text) {
  if (std::ranges::find(remarks, text) == remarks.end()) remarks.push_back(std::move(text));
}

BusId parse_bus_id(std::string_view text) {
  BusId bus = 0;
  for (const char& letter : text) {
    unsigned digit = 0;
    if (std::from_chars(&letter, &letter + 1, digit, 16).ec == std::errc{}) bus = bus << 4U | digit;
  }
  return bus;
}

std::string format_bus_id(BusId bus) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus >> 20U, (bus >> 12U) & 0xffU,
                     (bus >> 4U) & 0xffU, bus & 0xfU);
}

void check_limits(const Inventory& inventory) {
  std::size_t gpus = 0;
  std::size_t ports = 0;
  std::size_t devices = 0;
  for_each_device(inventory, [&](const PciDevice& device, const Cpu& /*cpu*/) {
    gpus += device.gpu ? 1 : 0;
    ports += device.ports.size();
    ++devices;
  });
  const auto check = [](std::size_t count, std::size_t most, std::string_view things) {
    if (count > most)
      throw_invalid("the machine has {} {}, over the limit of {}", count, things, most);
  };
  check(inventory.cpus.size(), kMaxCpus, "CPUs");
  check(gpus, kMaxGpus, "GPUs");
  check(ports, kMaxPorts, "network ports");
  check(devices, kMaxDevices, "PCI devices");
}

}  // namespace ringway::topology
