// GPUs and machines that are known by name.
#pragma once

#include <array>
#include <string_view>

#include "base/units.hpp"
#include "topology/inventory.hpp"

namespace ringway::topology {

struct GpuModel {
  enum class Wiring {
    none,
    nvswitch,
    mesh,       ///< The links are shared out among all the others.
    cube_mesh,  ///< As in a DGX-1, if there are eight.
  };
  std::string_view name;
  int sm;
  std::string_view gcn;
  Wiring wiring;
  int links;
  int pcie_generation;
  Bandwidth c2c;
  int per_host;      ///< In the usual machine.
  int nic_gigabits;  ///< Of a NIC of its time.
  std::array<unsigned, 4> pci_devices;
};

/// Throws with the choices. Letter case and a maker's words around the name do not matter.
const GpuModel& gpu_model(std::string_view name);
/// By the PCI device number, or by a product name such as "Tesla V100-SXM3-32GB". May be null.
const GpuModel* recognise_gpu(std::string_view product, const PciIds& ids);
/// The likeliest model for a GPU of which little more than the links is known.
const GpuModel& guess_gpu(const Gpu& gpu, Library library);

/// Empty if no machine is built in under that name.
std::optional<Inventory> built_in_machine(std::string_view name);
std::string built_in_names();

/// Where only the model is known: each GPU is below a PCIe switch of its own, and the NICs are
/// spread over those.
Inventory generic_machine(const GpuModel& model, int gpus, int nics, Rate nic_rate);

}  // namespace ringway::topology
