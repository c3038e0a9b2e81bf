// Checks the search, the bound and the better rings against link loads that this file adds up
// independently.
#include <algorithm>
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "channels/best_rings.hpp"
#include "channels/bound.hpp"
#include "channels/graph_xml.hpp"
#include "channels/link_loads.hpp"
#include "channels/search.hpp"
#include "topology/machine.hpp"
#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

using namespace topology;
using Vendor = Processor::Vendor;
using Loads = std::map<int, double>;

Inventory random_machine(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const auto any = [&](std::initializer_list<int> values) {
    return std::data(values)[below(static_cast<int>(values.size()))];
  };
  const int gpus = 1 + below(6);
  const int sm = any({70, 80, 90, 100});
  const Processor processor = std::array<Processor, 4>{{{Vendor::intel, 6, 85},
                                                        {Vendor::intel, 6, 143},
                                                        {Vendor::amd, 25, 1},
                                                        {Vendor::power}}}[below(4)];

  Inventory inventory{.library = below(6) == 0 ? Library::rccl : Library::nccl};
  BusId bus = 0x100000;
  const auto device = [&](PciDevice::Kind kind) {
    return PciDevice{.kind = kind,
                     .bus = bus += 0x1000,
                     .uplink = pcie_uplink(any({3, 4, 4, 5}), any({8, 16, 16}))};
  };
  for (int numa = 0, count = 1 + below(2); numa < count; ++numa)
    inventory.cpus.push_back({.numa = numa, .processor = processor});
  const auto place = [&](PciDevice added) {
    auto* siblings = &inventory.cpus[below(static_cast<int>(inventory.cpus.size()))].devices;
    while (!siblings->empty() && siblings->front().kind == PciDevice::Kind::bridge && below(3) > 0)
      siblings = &siblings->front().children;
    siblings->insert(added.kind == PciDevice::Kind::bridge ? siblings->begin() : siblings->end(),
                     std::move(added));
  };
  for (int bridges = below(5); bridges > 0; --bridges) place(device(PciDevice::Kind::bridge));

  std::vector<PciDevice> devices;
  const int wiring = below(4);
  for (int dev = 0; dev < gpus; ++dev) {
    PciDevice& added = devices.emplace_back(device(PciDevice::Kind::gpu));
    added.gpu = Gpu{.dev = dev, .rank = dev, .sm = sm};
    if (wiring == 0 && inventory.library == Library::nccl)
      added.as_gpu().links.push_back({GpuLink::To::nvswitch, 0, any({5, 6, 6})});
    if (processor.vendor == Vendor::power) added.as_gpu().links.push_back({GpuLink::To::cpu, 0, 2});
    for (int peer = 0; peer < dev && wiring > 1; ++peer) {
      const int count = below(3);
      if (count == 0) continue;
      added.as_gpu().links.push_back({GpuLink::To::gpu, devices[peer].bus, count});
      devices[peer].as_gpu().links.push_back({GpuLink::To::gpu, added.bus, count});
    }
  }
  for (PciDevice& added : devices) place(std::move(added));
  for (int dev = 0, count = 1 + below(4); dev < count; ++dev) {
    PciDevice nic = device(PciDevice::Kind::nic);
    nic.ports.push_back({.name = "net",
                         .dev = dev,
                         .megabits = any({25'000, 100'000, 200'000}),
                         .number = 1,
                         .gdr = below(5) > 0});
    place(std::move(nic));
  }
  return inventory;
}

/// Adds the load of a path with NCCL's overheads. It does not use `Routes`, so that it can check
/// them.
void add_path(const Graph& graph, const Path& path, bool from_gpu, double speed, Loads& loads) {
  ASSERT_NE(path.type, PathType::dis);
  bool crosses_intel = false;
  for (const int link : path.links)
    crosses_intel =
        crosses_intel || graph.nodes[graph.links[link].to].processor.vendor == Vendor::intel;
  for (const int index : path.links) {
    const DeviceLink& link = graph.links[index];
    const Node& next = graph.nodes[link.to];
    loads[index] +=
        from_gpu && crosses_intel && path.type == PathType::phb && link.kind == LinkKind::pci
            ? 1.2 * speed
            : speed;
    if (!from_gpu && std::ranges::count(graph.dev_nodes, link.to) > 0 && next.sm < 80)
      loads[link.opposite] += speed / 8;
    if (link.kind == LinkKind::gpu_link && next.processor.vendor == Vendor::power)
      loads[link.opposite] += speed;
  }
}

Loads loads_of(const System& system, const Channels& rings) {
  const Graph& graph = system.graph();
  Loads loads;
  for (const Channel& ring : rings.list) {
    EXPECT_EQ(std::set(ring.gpus.begin(), ring.gpus.end()).size(), graph.gpus.size());
    EXPECT_EQ(ring.gpus.size(), graph.gpus.size());
    for (std::size_t place = 1; place < ring.gpus.size(); ++place) {
      add_path(graph, system.gpu_to_gpu(ring.gpus[place - 1], ring.gpus[place]), true,
               rings.settings.intra, loads);
    }
    if (system.is_multi_node()) {
      add_path(graph, system.net_to_gpu(ring.entry, ring.gpus.front()), false, rings.settings.inter,
               loads);
      add_path(graph, system.gpu_to_net(ring.gpus.back(), ring.exit), true, rings.settings.inter,
               loads);
    } else {
      add_path(graph, system.gpu_to_gpu(ring.gpus.back(), ring.gpus.front()), true,
               rings.settings.intra, loads);
    }
  }
  return loads;
}

void expect_within(const System& system, const Channels& rings, const RingBound& bound) {
  const Graph& graph = system.graph();
  Loads loads = loads_of(system, rings);
  for (const auto& [link, load] : loads)
    EXPECT_LE(load, graph.links[link].bandwidth + 0.01) << graph.link_name(link);
  EXPECT_LE(rings.count(), graph.library == Library::nccl ? 32 : 64);
  EXPECT_LE(rings.total(), bound.total + 0.01);
  if (bound.cut.empty()) return;
  double crossing = 0;
  double capacity = 0;
  for (const auto& [link, weight] : bound.cut) {
    crossing += weight * loads[link];
    capacity += weight * graph.links[link].bandwidth;
  }
  EXPECT_GE(crossing, rings.total() - 0.01);
  EXPECT_NEAR(capacity, bound.total, 0.01);
}

/// Returns true if there are better rings than NCCL's.
bool expect_sound(const System& system) {
  const NodeChannels found = search_channels(system);
  const RingBound bound = ring_bound(system, found.ring);
  if (!found.ring.is_fallback) expect_within(system, found.ring, bound);
  const std::optional<Channels> better = better_rings(system, found.ring, bound.total);
  if (better) {
    EXPECT_GT(better->total(), found.ring.total());
    expect_within(system, *better, bound);
  }
  if (found.ring.is_fallback) return better.has_value();

  const Channels& rings = better ? *better : found.ring;
  const auto given = read_graph_xml(
      system.graph(), write_graph_xml(system.graph(), {rings, found.tree, found.nvls}));
  EXPECT_EQ(loads_of(system, given.front().channels), loads_of(system, rings));
  for (const GivenChannels& graph : given)
    EXPECT_TRUE(check_fit(system, graph.channels).fits()) << graph.id;
  return better.has_value();
}

TEST(Rings, FitTheLinksAndTheBoundOfRandomMachines) {
  int improved = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    improved +=
        expect_sound(
            make_machine(random_machine(seed), {.job = {.has_other_nodes = seed % 2 == 1}}).trimmed)
            ? 1
            : 0;
  }
  EXPECT_GT(improved, 30);
}

TEST(Rings, FitTheLinksAndTheBoundOfTheSamples) {
  const std::filesystem::path folder =
      environment_variable("RINGWAY_TEST_DATA").value_or("../shared/data") + "/topologies";
  if (!exists(folder)) GTEST_SKIP() << "there is no " << folder << "; set RINGWAY_TEST_DATA";
  for (const char* kind : {"nccl", "nccl-made", "rccl"}) {
    for (const auto& file : std::filesystem::directory_iterator(folder / kind)) {
      SCOPED_TRACE(file.path());
      for (const bool has_other_nodes : {false, true}) {
        expect_sound(
            load_machine({.source = file.path(), .merges_ports = false, .job = {has_other_nodes}})
                .trimmed);
      }
    }
  }
}

}  // namespace
}  // namespace ringway::channels
