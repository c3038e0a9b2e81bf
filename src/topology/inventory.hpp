// What is known of a machine's devices. Every reader makes one, and the graph is built from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringway::topology {

/// Payload in GB/s, in one direction. NCCL computes with 32-bit floats, and so must whoever wants
/// its answers.
using Bandwidth = float;

/// Whose rules apply.
enum class Library { nccl, rccl };

/// The hex digits of a PCI address.
using BusId = std::uint64_t;

struct Port {
  std::string name{};
  int dev = 0;
  std::optional<int> megabits{};  ///< The line rate.
  std::optional<std::uint64_t> guid{};
  int number = 0;  ///< On its adapter, from 1; a socket interface has 0.
  bool gdr = false;
  std::optional<int> rail{}, plane{};

  [[nodiscard]] bool is_rdma() const { return number > 0; }
};

/// NVLinks or xGMI links from one GPU to one peer.
struct GpuLink {
  enum class To { gpu, cpu, nvswitch };
  To to;
  BusId target;  ///< Of a GPU.
  int count;
};

struct Gpu {
  int dev = 0;
  std::optional<int> rank{};  ///< Without one, it is not in the job.
  int sm = 0;                 ///< Compute capability times ten; 0 if unknown.
  std::string gcn{};          ///< AMD's architecture, such as gfx942.
  std::string model{};
  bool gdr = true;
  std::vector<GpuLink> links{};
  Bandwidth c2c = 0;

  [[nodiscard]] int link_count() const;
};

/// A device's PCIe link to its parent.
struct Uplink {
  Bandwidth bandwidth = 0;  ///< 0 if unknown.
  std::string text{};       ///< Such as "PCIe 4.0 x16".
};

struct PciIds {
  unsigned vendor = 0, device = 0, subsystem_vendor = 0, subsystem_device = 0;
};

struct Device {
  enum class Kind {
    unknown,  ///< A skeleton gave no class.
    bridge,
    gpu,        ///< With no `gpu`, it is a slot that a skeleton left empty.
    nic,        ///< Likewise, with no `ports`.
    board_nic,  ///< Holds ports that have no place in the PCI tree.
  };
  Kind kind = Kind::unknown;
  BusId bus = 0;
  PciIds ids{};
  Uplink uplink{};
  std::optional<Gpu> gpu{};
  std::vector<Port> ports{};
  std::vector<Device> children{};
  std::vector<BusId> side_links{};  ///< To other switches.

  // These throw if it has none.
  [[nodiscard]] Gpu& its_gpu() { return gpu.value(); }
  [[nodiscard]] const Gpu& its_gpu() const { return gpu.value(); }

  /// The functions of a dual-port adapter differ in the last digit.
  [[nodiscard]] BusId adapter() const { return bus & ~BusId{0xf}; }
};

struct Processor {
  enum class Maker { unknown, intel, amd, zhaoxin, arm, power };
  Maker maker = Maker::unknown;
  int family = 0;
  int model = 0;
};

/// A NUMA node.
struct Cpu {
  int numa = 0;
  int host = 0;  ///< From 0. An NVLink domain may span hosts.
  Processor processor{};
  std::vector<Device> devices{};
};

struct Inventory {
  enum class Source {
    nccl,  ///< Meant to be whole, so that nothing is guessed.
    other,
  };
  Source source = Source::nccl;
  Library library = Library::nccl;
  bool lists_gpu_links = true;    ///< If not, the GPU's model says what they are.
  bool network_is_usual = false;  ///< The ports are a guess, which --network replaces.
  std::vector<Cpu> cpus{};
  std::vector<std::string> assumptions{};
  std::vector<std::string> oddities{};  ///< What looked wrong to the reader.
};

inline constexpr std::size_t kMaxGpus = 256;
inline constexpr std::size_t kMaxPorts = 1024;
inline constexpr std::size_t kMaxCpus = 256;
inline constexpr std::size_t kMaxDevices = 8192;

/// Calls `visit` for the devices and all below them, in file order.
template <class Devices, class Visit>
void for_each_below(Devices& devices, const Visit& visit) {
  for (auto& device : devices) {
    visit(device);
    for_each_below(device.children, visit);
  }
}

/// Calls `visit(device, cpu)` for every device, in file order.
template <class Machine, class Visit>
void for_each_device(Machine& inventory, const Visit& visit) {
  for (auto& cpu : inventory.cpus) {
    for_each_below(cpu.devices, [&](auto& device) { visit(device, cpu); });
  }
}

/// The devices that satisfy `wanted`, in file order. Adding a device invalidates them.
template <class Machine, class Wanted>
auto devices_where(Machine& inventory, const Wanted& wanted) {
  std::vector<decltype(inventory.cpus.front().devices.data())> found;
  for_each_device(inventory, [&](auto& device, const Cpu& /*cpu*/) {
    if (wanted(device)) found.push_back(&device);
  });
  return found;
}

inline bool has_gpu(const Device& device) { return device.gpu.has_value(); }
inline bool has_ports(const Device& device) { return !device.ports.empty(); }

/// Adds `text` to a list of remarks, unless it is there.
void note(std::vector<std::string>& remarks, std::string text);

/// Takes the hex digits of any text, as NCCL does.
BusId parse_bus_id(std::string_view text);
std::string format_bus_id(BusId bus);

/// Throws for a machine that is over the limits above.
void check_limits(const Inventory& inventory);

}  // namespace ringway::topology
