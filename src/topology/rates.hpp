// The bandwidth that NCCL and RCCL count for each kind of link.
#pragma once

#include <string_view>

#include "topology/inventory.hpp"

namespace ringway::topology {

/// Within a device, where nothing limits.
inline constexpr Bandwidth kUnlimited = 5000;

Uplink pcie_uplink(int generation, int width);
/// From sysfs's words, such as "16.0 GT/s PCIe". Empty for those that NCCL does not know.
std::optional<int> pcie_generation(std::string_view link_speed);
/// What NCCL takes a PCIe link for if it cannot tell.
inline constexpr int kDefaultPcieGeneration = 3;

bool is_rubin(int sm);
/// Of one NVLink or xGMI link.
Bandwidth gpu_link_bandwidth(const Gpu& gpu, Library library);
Bandwidth bandwidth_between_cpus(const Processor& sender, Library library);
Bandwidth port_bandwidth(const Port& port);

/// From CPUID's vendor text.
Processor::Maker x86_maker(std::string_view vendor);

}  // namespace ringway::topology
