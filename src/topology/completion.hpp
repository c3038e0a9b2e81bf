// Supplies what a description of a machine leaves out, and notes it among the assumptions.
#pragma once

#include <string_view>

#include "base/units.hpp"
#include "topology/catalog.hpp"

namespace ringway::topology {

/// The ports of one host.
struct HostNetwork {
  int ports;
  Rate line_rate;  ///< Of each.
};

/// What the user knows of the machine.
struct Hints {
  const GpuModel* gpu = nullptr;
  std::optional<int> gpu_count{};
  std::optional<HostNetwork> network{};
};

/// From the texts of --gpu, like "h100" or "8xh100", and of --network, like "8x400Gbit/s".
Hints parse_hints(const std::optional<std::string>& gpu, const std::optional<std::string>& network);

/// Afterwards every PCIe link has a bandwidth, and all GPUs are ranked if none was. Throws, with
/// the flags to add, for a skeleton that the hints do not fill.
void complete(Inventory& inventory, const Hints& hints);

}  // namespace ringway::topology
