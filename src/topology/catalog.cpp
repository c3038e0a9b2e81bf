#include "topology/catalog.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "topology/completion.hpp"

namespace ringway::topology {
namespace {

using enum GpuModel::Wiring;
using Vendor = Processor::Vendor;

// The figures come from the vendors' data sheets and the PCI ID Repository.
// clang-format off
constexpr auto kGpus = std::to_array<GpuModel>({
    // name       sm   gcn       wiring     links PCIe C2C  host NIC  PCI devices
    {"p100",      60,  "",       mesh,      4,    3, 0,       4, 100, {0x15f9}},
    {"p100-pcie", 60,  "",       none,      0,    3, 0,       8, 100, {0x15f7, 0x15f8}},
    {"v100",      70,  "",       cube_mesh, 6,    3, 0,       8, 100, {0x1db1, 0x1db5, 0x1db8}},
    {"v100-pcie", 70,  "",       none,      0,    3, 0,       8, 100, {0x1db4, 0x1db6, 0x1df6}},
    {"p40",       61,  "",       none,      0,    3, 0,       8, 100, {0x1b38}},
    {"gtx1080",   61,  "",       none,      0,    3, 0,       8, 100, {0x1b80, 0x1b06}},
    {"rtx2080",   75,  "",       none,      0,    3, 0,       8, 100, {0x1e04, 0x1e07}},
    {"t4",        75,  "",       none,      0,    3, 0,       8, 100, {0x1eb8}},
    {"a100",      80,  "",       nvswitch,  12,   4, 0,       8, 200, {0x20b0, 0x20b2}},
    {"a100-pcie", 80,  "",       none,      0,    4, 0,       8, 200, {0x20b5, 0x20f1}},
    {"a800",      80,  "",       nvswitch,  8,    4, 0,       8, 200, {0x20f3, 0x20bd}},
    {"a800-pcie", 80,  "",       none,      0,    4, 0,       8, 200, {0x20f5}},
    {"a30",       80,  "",       none,      0,    4, 0,       8, 100, {0x20b7}},
    {"a10g",      86,  "",       none,      0,    4, 0,       8, 100, {0x2237}},
    {"a10",       86,  "",       none,      0,    4, 0,       8, 100, {0x2236}},
    {"a40",       86,  "",       none,      0,    4, 0,       8, 100, {0x2235}},
    {"a4000",     86,  "",       none,      0,    4, 0,       8, 100, {0x24b0}},
    {"a5000",     86,  "",       none,      0,    4, 0,       8, 100, {0x2231}},
    {"a6000",     86,  "",       none,      0,    4, 0,       8, 100, {0x2230}},
    {"rtx3080",   86,  "",       none,      0,    4, 0,       8, 100, {0x2206}},
    {"rtx3090",   86,  "",       none,      0,    4, 0,       8, 100, {0x2204}},
    {"rtx4080",   89,  "",       none,      0,    4, 0,       8, 100, {0x2704}},
    {"rtx4090",   89,  "",       none,      0,    4, 0,       8, 100, {0x2684}},
    {"l4",        89,  "",       none,      0,    4, 0,       8, 100, {0x27b8}},
    {"l20",       89,  "",       none,      0,    4, 0,       8, 200, {0x26ba}},
    {"l40s",      89,  "",       none,      0,    4, 0,       8, 200, {0x26b9, 0x26b5, 0x26b1}},
    {"h100",      90,  "",       nvswitch,  18,   5, 0,       8, 400, {0x2330, 0x2339}},
    {"h100-pcie", 90,  "",       none,      0,    5, 0,       8, 400, {0x2331, 0x2321}},
    {"h800",      90,  "",       nvswitch,  8,    5, 0,       8, 400, {0x2324}},
    {"h800-pcie", 90,  "",       none,      0,    5, 0,       8, 400, {0x2322}},
    {"h20",       90,  "",       nvswitch,  18,   5, 0,       8, 400, {0x2329}},
    {"h200",      90,  "",       nvswitch,  18,   5, 0,       8, 400, {0x2335}},
    {"h200-pcie", 90,  "",       none,      0,    5, 0,       8, 400, {0x233b}},
    {"gh200",     90,  "",       mesh,      18,   4, 447.12F, 4, 200, {0x2342, 0x2348}},
    {"b200",      100, "",       nvswitch,  18,   5, 0,       8, 400, {0x2901}},
    {"gb200",     100, "",       nvswitch,  18,   5, 223.56F, 4, 400, {0x2941}},
    {"b300",      103, "",       nvswitch,  18,   6, 0,       8, 800, {0x3182}},
    {"gb300",     103, "",       nvswitch,  18,   6, 223.56F, 4, 800, {0x31c2}},
    {"rtx5090",   120, "",       none,      0,    5, 0,       8, 100, {0x2b85}},
    {"mi210",     60,  "gfx90a", none,      0,    4, 0,       8, 200, {0x740f}},
    {"mi300x",    60,  "gfx942", mesh,      7,    5, 0,       8, 400, {0x74a1, 0x74b5}},
    {"mi325x",    60,  "gfx942", mesh,      7,    5, 0,       8, 400, {0x74a5}},
    {"mi350x",    60,  "gfx950", mesh,      7,    5, 0,       8, 400, {0x75a0}},
    {"mi355x",    60,  "gfx950", mesh,      7,    5, 0,       8, 400, {0x75a3}}});
// clang-format on

/// In a built-in machine, all CPUs have the same number of PCIe switches, and each GPU has a NIC.
struct BuiltIn {
  std::string_view name;
  std::string_view gpu;
  Processor processor;
  int cpus;
  int switches_per_cpu;
  bool gpu_has_bridge = false;  ///< Each GPU is behind its own PCIe bridge, as AMD's GPUs are.
};

constexpr auto kMachines = std::to_array<BuiltIn>({
    {"dgx-a100", "a100", {Vendor::amd, 23, 49}, 4, 1},
    {"dgx-h100", "h100", {Vendor::intel, 6, 143}, 2, 4},
    {"dgx-h200", "h200", {Vendor::intel, 6, 143}, 2, 4},
    {"dgx-b200", "b200", {Vendor::intel, 6, 207}, 2, 4},
    {"gh200-quad", "gh200", {Vendor::arm}, 4, 0},
    {"mi300x", "mi300x", {Vendor::intel, 6, 143}, 2, 4, true},
});

const GpuModel* find_gpu(std::string_view name) {
  const auto* const found = std::ranges::find_if(
      kGpus, [&](const GpuModel& model) { return same_word(model.name, name); });
  return found == kGpus.end() ? nullptr : found;
}

Inventory skeleton_of(const BuiltIn& machine, int gpus) {
  Inventory inventory;
  BusId bus = 0;
  const auto slot = [&](PciDevice::Kind kind) {
    return PciDevice{.kind = kind, .bus = bus += 0x4000};
  };
  const int groups = std::max(machine.switches_per_cpu, 1);
  for (int numa = 0; numa < machine.cpus; ++numa) {
    Cpu& cpu = inventory.cpus.emplace_back(Cpu{.numa = numa, .processor = machine.processor});
    for (int group = 0; group < groups; ++group) {
      auto& devices = machine.switches_per_cpu == 0
                          ? cpu.devices
                          : cpu.devices.emplace_back(slot(PciDevice::Kind::bridge)).children;
      for (const PciDevice::Kind kind : {PciDevice::Kind::gpu, PciDevice::Kind::nic}) {
        const bool is_bridged = kind == PciDevice::Kind::gpu && machine.gpu_has_bridge;
        for (int index = 0; index < gpus / machine.cpus / groups; ++index) {
          (is_bridged ? devices.emplace_back(slot(PciDevice::Kind::bridge)).children : devices)
              .push_back(slot(kind));
        }
      }
    }
  }
  return inventory;
}

template <class Entries>
std::string names_in(const Entries& entries) {
  std::string names;
  for (const auto& entry : entries) names.append(names.empty() ? "" : ", ").append(entry.name);
  return names;
}

}  // namespace

const GpuModel& gpu_model(std::string_view name) {
  const GpuModel* const model = recognise_gpu(name, {});
  if (model == nullptr) throw_unknown_word("--gpu", name, names_in(kGpus));
  return *model;
}

const GpuModel* recognise_gpu(std::string_view product, const PciIds& ids) {
  for (const GpuModel& model : kGpus) {
    if (ids.device != 0 && std::ranges::count(model.pci_devices, ids.device) > 0) return &model;
  }
  const std::vector<std::string> words = split(product, " -_[]");
  const bool is_pcie_variant = std::ranges::any_of(words, [](const std::string& word) {
    return same_word(word, "pcie") || same_word(word, "nvl");
  });
  for (const std::string& word : words) {
    for (const std::string& name :
         {is_pcie_variant ? word + "-pcie" : word, word, "rtx" + word, "gtx" + word, word + "s"}) {
      if (const GpuModel* const model = find_gpu(name)) return model;
    }
  }
  return nullptr;
}

const GpuModel& guess_gpu(const Gpu& gpu, Library library) {
  const int links = gpu.link_count();
  if (library == Library::rccl) return gpu_model(links == 7 ? "mi300x" : "mi210");
  if (links > 12) return gpu_model("h100");
  if (links > 6) return gpu_model("a100");
  if (links == 4 && gpu.links.size() == 1) return gpu_model("a6000");
  return gpu_model(links > 0 ? "v100" : "l40s");
}

std::optional<Inventory> built_in_machine(std::string_view name) {
  const auto* const machine = std::ranges::find_if(
      kMachines, [&](const BuiltIn& entry) { return same_word(entry.name, name); });
  if (machine == kMachines.end()) return std::nullopt;
  const GpuModel& model = gpu_model(machine->gpu);
  Inventory inventory = skeleton_of(*machine, model.per_host);
  complete(inventory,
           {.gpu = &model,
            .network = HostNetwork{model.per_host, Rate::of_bits(model.nic_gigabits * 1e9)}});
  inventory.assumptions = {fmt::format(
      "{} is built from public specifications: {} {} GPUs on PCIe {}.0, with one {} Gbit/s NIC per "
      "GPU.",
      machine->name, model.per_host, model.name, model.pcie_generation, model.nic_gigabits)};
  // The network is what differs most between sites.
  inventory.has_default_network = true;
  return inventory;
}

Inventory generic_machine(const GpuModel& model, int gpus, int nics, Rate nic_rate) {
  const BuiltIn plain{"", model.name, {Vendor::amd, 25, 1}, 1, gpus, !model.gcn.empty()};
  Inventory inventory = skeleton_of(plain, gpus);
  // A superchip with faster NICs than its default is assumed to have the next PCIe generation.
  GpuModel fitting = model;
  if (model.c2c > 0 && nic_rate.bits_per_second() * nics > 1e9 * model.nic_gigabits * gpus)
    ++fitting.pcie_generation;
  inventory.has_default_network = true;
  complete(inventory, {.gpu = &fitting, .gpu_count = gpus, .network = HostNetwork{nics, nic_rate}});
  inventory.has_default_network = false;
  inventory.assumptions.clear();
  return inventory;
}

std::string built_in_names() { return names_in(kMachines); }

}  // namespace ringway::topology
