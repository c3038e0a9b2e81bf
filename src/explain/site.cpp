#include "explain/site.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/core.h>

#include "base/errors.hpp"
#include "channels/intra_host.hpp"

namespace ringway::explain {
namespace {

using fabric::IntraHost;
using topology::GpuModel;

bool joins_gpus(const IntraHost& intra_host) {
  return intra_host.gpus.size() > 1 &&
         std::ranges::any_of(intra_host.links, &fabric::IntraHostLink::joins_gpus);
}

/// RCCL has presets for a full mesh, whose rings load all of a GPU's links alike. So those count as
/// one link.
void pool_mesh(IntraHost& intra_host) {
  for (std::size_t from = 0; from < intra_host.gpus.size(); ++from) {
    const int pool = static_cast<int>(intra_host.links.size());
    fabric::IntraHostLink pooled{fmt::format("GPU{}", from), "the other GPUs", 0, true};
    for (fabric::LinkUses& uses : intra_host.gpus[from].to_gpu) {
      if (uses.size() != 1 || !intra_host.links[uses.front().link].joins_gpus) continue;
      pooled.capacity += intra_host.links[uses.front().link].capacity;
      uses.front().link = pool;
    }
    if (pooled.capacity > 0) intra_host.links.push_back(pooled);
    // RCCL's search takes these GPUs for old ones, whose reads cost an eighth on the way back.
    for (fabric::LinkUses& uses : intra_host.gpus[from].from_net)
      std::erase_if(uses, [](fabric::LinkUse use) { return use.fraction < 1; });
  }
}

Technology between_gpus(const Hardware& hardware, Algorithm algorithm, const IntraHost& intra_host,
                        int islands) {
  if (!joins_gpus(intra_host)) return Technology::pcie;
  const bool by_nvswitch = algorithm >= kNvls && !intra_host.heads.empty();
  if (by_nvswitch && hardware.domain_hosts > 1) return Technology::nvls_domain;
  if (by_nvswitch)
    return hardware.gpu->sm < 100 ? Technology::nvls_hopper : Technology::nvls_blackwell;
  if (algorithm == Algorithm::tree && islands > 2) return Technology::tree;
  return hardware.gpu->gcn.empty() ? Technology::nvlink : Technology::xgmi;
}

/// The log's hosts if the cluster knows them all, and otherwise its first.
std::vector<int> hosts_of(const Setting& setting, const fabric::Cluster& cluster) {
  std::vector<int> hosts;
  for (const std::string& name : setting.host_names) {
    const int host = cluster.find_host(name);
    hosts.push_back(host != fabric::kNone ? host
                                          : cluster.find_host(name.substr(0, name.find('.'))));
  }
  if (std::ssize(hosts) == setting.hosts) {
    const auto unknown = std::ranges::find(hosts, fabric::kNone);
    if (unknown == hosts.end()) return hosts;
    if (std::ranges::count(hosts, fabric::kNone) < setting.hosts)
      throw_invalid("{} has no host {}", cluster.name, setting.host_names[unknown - hosts.begin()]);
  }
  hosts = cluster.hosts_with_ranks();
  if (std::ssize(hosts) < setting.hosts)
    throw_invalid("{} has {} hosts, and the log {}", cluster.name, hosts.size(), setting.hosts);
  hosts.resize(setting.hosts);
  return hosts;
}

/// A job on some of a host's GPUs has only their NICs.
topology::HostNetwork nics_of_job(const Setting& setting, const Hardware& hardware) {
  topology::HostNetwork network = hardware.network;
  if (hardware.gpu == nullptr) return network;
  const bool is_whole_host = network.ports >= hardware.gpu->per_host;
  const int gpus = std::max(setting.busy_gpus_per_host, is_whole_host ? hardware.gpu->per_host : 0);
  const double ports = 1.0 * network.ports * setting.gpus_per_host / gpus;
  network.ports = std::max(1, static_cast<int>(ports));
  network.line_rate = Rate::of_bits(network.line_rate.bits_per_second() * ports / network.ports);
  return network;
}

fabric::Cluster one_switch(const Setting& setting, const Hardware& hardware, int hosts,
                           topology::HostNetwork network) {
  fabric::Cluster cluster;
  cluster.name = "the assumed network";
  const int hub = cluster.add_switch("switch", 0);
  const bool are_named = hardware.domain_hosts == 1 && std::ssize(setting.host_names) >= hosts;
  for (int index = 0; index < hosts; ++index) {
    const char* const kind = hardware.domain_hosts > 1 ? "domain" : "host";
    std::string name = are_named ? setting.host_names[index] : "";
    std::erase_if(name, [](char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
    if (name.empty() || name.front() == '-' || name == "switch" ||
        cluster.find_host(name) != fabric::kNone)
      name = fmt::format("{}{}{}", kind, are_named ? "_" : "", index);
    const int host = cluster.add_host({.name = name});
    for (int port = 0; port < network.ports; ++port)
      cluster.add_nic(host, {.wire = {network.line_rate}, .to_switch = hub});
  }
  return cluster;
}

/// Gives `efficiency` to the wires that state none. NCCL's latencies are in its protocols' hops.
void derate(fabric::Cluster& cluster, double efficiency, bool keeps_latency) {
  const auto change = [&](fabric::Wire& wire) {
    if (wire.efficiency == 1) wire.efficiency = efficiency;
    if (!keeps_latency) wire.latency = 0;
  };
  for (fabric::Host& host : cluster.hosts) {
    for (fabric::Nic& nic : host.nics) change(nic.wire);
  }
  for (fabric::SwitchLink& link : cluster.links) change(link.wire);
}

}  // namespace

const IntraHost& SiteBuilder::inside_for(const Setting& setting, const Hardware& hardware, int gpus,
                                         topology::HostNetwork network, bool has_others) {
  const GpuModel& gpu = *hardware.gpu;
  const std::string key =
      fmt::format("{} {} {} {} {} {}", gpu.name, gpus, network.ports,
                  network.line_rate.bits_per_second(), has_others, setting.gpu != nullptr);
  if (const auto found = insides_.find(key); found != insides_.end()) return found->second;

  topology::MachineRequest request{
      .source = given_.topology.value_or(std::string(gpu.name)),
      .gpus = std::vector<int>(gpus),
      .job = {.has_other_nodes = has_others, .prefers_network = false}};
  std::iota(request.gpus->begin(), request.gpus->end(), 0);
  if (given_.topology && hardware.domain_hosts == 1) {
    request.hints = {.gpu = setting.gpu, .network = hardware.network};
    return insides_[key] = channels::intra_host_of(topology::load_machine(request));
  }
  // Links that lead straight to other GPUs are shared out over the whole board.
  const bool has_mesh = gpu.links > 0 && gpu.wiring != GpuModel::Wiring::nvswitch;
  const int least_board = gpu.wiring == GpuModel::Wiring::cube_mesh ? 4 : gpu.per_host;
  const int board =
      has_mesh ? std::max(gpus, gpus > least_board ? gpu.per_host : least_board) : gpus;
  const int nics = std::max(1, network.ports * board / gpus);
  return insides_[key] = channels::intra_host_of(topology::make_machine(
             topology::generic_machine(gpu, board, nics, network.line_rate), request));
}

Site SiteBuilder::build(const Setting& setting, const Hardware& hardware, Algorithm algorithm,
                        int most_hosts) {
  const int islands = static_cast<int>(divide_up(setting.hosts, hardware.domain_hosts));
  const int joined = static_cast<int>(divide_up(setting.hosts, islands));
  const int gpus = setting.gpus_per_host * joined;
  topology::HostNetwork network = nics_of_job(setting, hardware);
  network.ports *= joined;
  if (network.ports > fabric::kMaxNics) {
    network = {gpus, Rate::of_bits(network.line_rate.bits_per_second() * network.ports / gpus)};
  }

  const bool is_users = given_.cluster != nullptr && hardware.domain_hosts == 1;
  Site site{is_users ? *given_.cluster
                     : one_switch(setting, hardware, std::min(islands, most_hosts), network),
            {},
            Technology::pcie};
  for (const int host :
       is_users ? hosts_of(setting, site.cluster) : site.cluster.hosts_with_ranks())
    site.order.push_back({host, gpus});
  site.is_described = is_users || given_.topology;
  if (!is_users || hardware.gpu != nullptr)
    derate(site.cluster, given_.efficiencies[Technology::network], hardware.gpu == nullptr);
  if (hardware.gpu == nullptr) {
    for (fabric::Host& host : site.cluster.hosts) host.intra_host = host.intra_host_alone = nullptr;
    return site;
  }

  site.cluster.overhead = 0;
  const IntraHost* const described = site.intra_host();
  IntraHost intra_host = described != nullptr && std::ssize(described->gpus) >= gpus
                             ? *described
                             : inside_for(setting, hardware, gpus, network, islands > 1);
  if (!hardware.gpu->gcn.empty() && setting.collective != Collective::send) pool_mesh(intra_host);
  site.between_gpus = between_gpus(hardware, algorithm, intra_host, islands);
  site.has_gpu_links = joins_gpus(intra_host);
  for (fabric::IntraHostLink& link : intra_host.links) {
    if (link.joins_gpus && hardware.gpu->gcn == "gfx950") link.capacity *= kFasterXgmi;
    const bool is_between_gpus = link.joins_gpus || !site.has_gpu_links;
    link.capacity *= given_.efficiencies[link.joins_gpus ? site.between_gpus : Technology::pcie] *
                     (is_between_gpus ? hardware.inside_share : 1);
  }
  const auto shared = std::make_shared<const IntraHost>(std::move(intra_host));
  for (const plan::JobHost& member : site.order)
    site.cluster.hosts[member.host].intra_host = site.cluster.hosts[member.host].intra_host_alone =
        shared;
  return site;
}

}  // namespace ringway::explain
