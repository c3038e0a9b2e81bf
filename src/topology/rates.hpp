// The bandwidth that NCCL and RCCL count for each kind of link.
#pragma once

#include <string_view>

#include "topology/inventory.hpp"

namespace ringway::topology {

/// NCCL counts this bandwidth for a link that is never a bottleneck, such as one inside a device.
inline constexpr Bandwidth kUnlimited = 5000;

Uplink pcie_uplink(int generation, int width);
/// Parses a link speed from sysfs, such as "16.0 GT/s PCIe". Returns nothing for a spelling that
/// NCCL does not know.
std::optional<int> pcie_generation(std::string_view link_speed);
/// NCCL assumes this generation if it cannot parse the link speed.
inline constexpr int kDefaultPcieGeneration = 3;

bool is_rubin(int sm);
/// Returns the bandwidth of one NVLink or xGMI link. Follows NCCL's ncclTopoNVLinkBw.
Bandwidth gpu_link_bandwidth(const Gpu& gpu, Library library);
/// Follows NCCL's ncclTopoGetInterCpuBw.
Bandwidth bandwidth_between_cpus(const Processor& sender, Library library);
Bandwidth port_bandwidth(const Port& port);

/// Takes the vendor string of CPUID.
Processor::Vendor x86_vendor(std::string_view vendor);

}  // namespace ringway::topology
