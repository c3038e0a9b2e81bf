// Fills in what a machine's description leaves out, and records each guess as an assumption.
#pragma once

#include <string_view>

#include "base/units.hpp"
#include "topology/catalog.hpp"

namespace ringway::topology {

/// The network ports of one host.
struct HostNetwork {
  int ports;
  Rate line_rate;  ///< This is the rate of one port.
};

/// Hints are what the user knows about the machine. They apply where the file does not say.
struct Hints {
  const GpuModel* gpu = nullptr;
  std::optional<int> gpu_count{};
  std::optional<HostNetwork> network{};
};

/// Parses the values of --gpu, such as "h100" or "8xh100", and of --network, such as "8x400Gbit/s".
Hints parse_hints(const std::optional<std::string>& gpu, const std::optional<std::string>& network);

/// Gives every PCIe link a bandwidth, and ranks all GPUs if none has a rank. A skeleton (a cloud
/// vendor's file with only the PCI tree) needs a GPU hint. Without one, the error names the flags
/// to add.
void complete(Inventory& inventory, const Hints& hints);

}  // namespace ringway::topology
