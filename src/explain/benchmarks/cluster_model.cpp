#include "explain/benchmarks/cluster_model.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/core.h>

#include "base/errors.hpp"
#include "channels/intra_host.hpp"

namespace ringway::explain::benchmarks {
namespace {

bool joins_gpus(const fabric::IntraHost& intra_host) {
  return intra_host.gpus.size() > 1 &&
         std::ranges::any_of(intra_host.links, &fabric::IntraHostLink::joins_gpus);
}

/// RCCL has presets for a full mesh, whose rings load all of a GPU's links equally. So these links
/// are pooled into one.
void pool_mesh(fabric::IntraHost& intra_host) {
  for (std::size_t from = 0; from < intra_host.gpus.size(); ++from) {
    const int pool = static_cast<int>(intra_host.links.size());
    fabric::IntraHostLink pooled{fmt::format("GPU{}", from), "the other GPUs", 0, true};
    for (fabric::LinkUses& uses : intra_host.gpus[from].to_gpu) {
      if (uses.size() != 1 || !intra_host.links[uses.front().link].joins_gpus) continue;
      pooled.capacity += intra_host.links[uses.front().link].capacity;
      uses.front().link = pool;
    }
    if (pooled.capacity > 0) intra_host.links.push_back(pooled);
    // RCCL's search treats these GPUs as old ones, whose reads also load the reverse direction by
    // an eighth. That load is dropped here.
    for (fabric::LinkUses& uses : intra_host.gpus[from].from_net)
      std::erase_if(uses, [](fabric::LinkUse use) { return use.fraction < 1; });
  }
}

Technology technology_between_gpus(const Hardware& hardware, Algorithm algorithm,
                                   const fabric::IntraHost& intra_host, int domains) {
  if (!joins_gpus(intra_host)) return Technology::pcie;
  const bool by_nvswitch = algorithm >= kNvls && !intra_host.heads.empty();
  if (by_nvswitch && hardware.domain_hosts > 1) return Technology::nvls_domain;
  if (by_nvswitch)
    return hardware.gpu->sm < 100 ? Technology::nvls_hopper : Technology::nvls_blackwell;
  if (algorithm == Algorithm::tree && domains > 2) return Technology::tree;
  return hardware.gpu->gcn.empty() ? Technology::nvlink : Technology::xgmi;
}

/// Returns the log's hosts if the cluster has all of them, or else the cluster's first hosts.
/// Throws if the cluster has only some of the log's hosts, or too few hosts.
std::vector<int> hosts_of(const JobConfig& job, const fabric::Cluster& cluster) {
  std::vector<int> hosts;
  for (const std::string& name : job.host_names) {
    const int host = cluster.find_host(name);
    hosts.push_back(host != fabric::kNone ? host
                                          : cluster.find_host(name.substr(0, name.find('.'))));
  }
  if (std::ssize(hosts) == job.hosts) {
    const auto unknown = std::ranges::find(hosts, fabric::kNone);
    if (unknown == hosts.end()) return hosts;
    if (std::ranges::count(hosts, fabric::kNone) < job.hosts)
      throw_invalid("{} has no host named {}, which the log uses", cluster.name,
                    job.host_names[unknown - hosts.begin()]);
  }
  hosts = cluster.hosts_with_ranks();
  if (std::ssize(hosts) < job.hosts)
    throw_invalid("{} has only {} hosts, but the log uses {}", cluster.name, hosts.size(),
                  job.hosts);
  hosts.resize(job.hosts);
  return hosts;
}

/// A job that uses only some of a host's GPUs gets only the NICs of those GPUs.
topology::HostNetwork nics_of_job(const JobConfig& job, const Hardware& hardware) {
  topology::HostNetwork network = hardware.network;
  if (hardware.gpu == nullptr) return network;
  const bool is_whole_host = network.ports >= hardware.gpu->per_host;
  const int gpus = std::max(job.busy_gpus_per_host, is_whole_host ? hardware.gpu->per_host : 0);
  const double ports = 1.0 * network.ports * job.gpus_per_host / gpus;
  network.ports = std::max(1, static_cast<int>(ports));
  network.line_rate = Rate::of_bits(network.line_rate.bits_per_second() * ports / network.ports);
  return network;
}

fabric::Cluster single_switch_cluster(const JobConfig& job, const Hardware& hardware, int hosts,
                                      topology::HostNetwork network) {
  fabric::Cluster cluster;
  cluster.name = "the assumed network";
  const int only_switch = cluster.add_switch("switch", 0);
  const bool are_named = hardware.domain_hosts == 1 && std::ssize(job.host_names) >= hosts;
  for (int index = 0; index < hosts; ++index) {
    const char* const kind = hardware.domain_hosts > 1 ? "domain" : "host";
    std::string name = are_named ? job.host_names[index] : "";
    std::erase_if(name, [](char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
    if (name.empty() || name.front() == '-' || name == "switch" ||
        cluster.find_host(name) != fabric::kNone)
      name = fmt::format("{}{}{}", kind, are_named ? "_" : "", index);
    const int host = cluster.add_host({.name = name});
    for (int port = 0; port < network.ports; ++port)
      cluster.add_nic(host, {.wire = {network.line_rate}, .to_switch = only_switch});
  }
  return cluster;
}

/// Gives `efficiency` to the links that state none. For NCCL the latencies are cleared, because
/// `kProtocols` already counts them.
void apply_efficiency(fabric::Cluster& cluster, double efficiency, bool keeps_latency) {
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

const fabric::IntraHost& ClusterModelBuilder::intra_host_for(const JobConfig& job,
                                                             const Hardware& hardware, int gpus,
                                                             topology::HostNetwork network,
                                                             bool has_other_hosts) {
  const topology::GpuModel& gpu = *hardware.gpu;
  const std::string key =
      fmt::format("{} {} {} {} {} {}", gpu.name, gpus, network.ports,
                  network.line_rate.bits_per_second(), has_other_hosts, job.gpu != nullptr);
  if (const auto found = intra_hosts_.find(key); found != intra_hosts_.end()) return found->second;

  topology::MachineRequest request{
      .source = overrides_.topology.value_or(std::string(gpu.name)),
      .gpus = std::vector<int>(gpus),
      .job = {.has_other_nodes = has_other_hosts, .prefers_network = false}};
  std::iota(request.gpus->begin(), request.gpus->end(), 0);
  if (overrides_.topology && hardware.domain_hosts == 1) {
    request.hints = {.gpu = job.gpu, .network = hardware.network};
    return intra_hosts_[key] = channels::intra_host_of(topology::load_machine(request));
  }
  // Direct links between GPUs are divided over the whole board, even if the job uses a part of it.
  const bool has_mesh = gpu.links > 0 && gpu.wiring != topology::GpuModel::Wiring::nvswitch;
  const int smallest_board = gpu.wiring == topology::GpuModel::Wiring::cube_mesh ? 4 : gpu.per_host;
  const int board =
      has_mesh ? std::max(gpus, gpus > smallest_board ? gpu.per_host : smallest_board) : gpus;
  const int nics = std::max(1, network.ports * board / gpus);
  return intra_hosts_[key] = channels::intra_host_of(topology::make_machine(
             topology::generic_machine(gpu, board, nics, network.line_rate), request));
}

ClusterModel ClusterModelBuilder::build(const JobConfig& job, const Hardware& hardware,
                                        Algorithm algorithm, int max_hosts) {
  const int domains = static_cast<int>(divide_up(job.hosts, hardware.domain_hosts));
  const int hosts_per_domain = static_cast<int>(divide_up(job.hosts, domains));
  const int gpus = job.gpus_per_host * hosts_per_domain;
  topology::HostNetwork network = nics_of_job(job, hardware);
  network.ports *= hosts_per_domain;
  if (network.ports > fabric::kMaxNics) {
    network = {gpus, Rate::of_bits(network.line_rate.bits_per_second() * network.ports / gpus)};
  }

  const bool uses_cluster_file = overrides_.cluster != nullptr && hardware.domain_hosts == 1;
  ClusterModel model{uses_cluster_file ? *overrides_.cluster
                                       : single_switch_cluster(
                                             job, hardware, std::min(domains, max_hosts), network),
                     {},
                     Technology::pcie};
  for (const int host :
       uses_cluster_file ? hosts_of(job, model.cluster) : model.cluster.hosts_with_ranks())
    model.order.push_back({host, gpus});
  model.is_from_file = uses_cluster_file || overrides_.topology;
  if (!uses_cluster_file || hardware.gpu != nullptr)
    apply_efficiency(model.cluster, overrides_.efficiencies[Technology::network],
                     hardware.gpu == nullptr);
  if (hardware.gpu == nullptr) {
    for (fabric::Host& host : model.cluster.hosts)
      host.intra_host = host.intra_host_alone = nullptr;
    return model;
  }

  model.cluster.overhead = 0;
  const fabric::IntraHost* const from_file = model.intra_host();
  fabric::IntraHost intra_host = from_file != nullptr && std::ssize(from_file->gpus) >= gpus
                                     ? *from_file
                                     : intra_host_for(job, hardware, gpus, network, domains > 1);
  if (!hardware.gpu->gcn.empty() && job.collective != Collective::send) pool_mesh(intra_host);
  model.between_gpus = technology_between_gpus(hardware, algorithm, intra_host, domains);
  model.has_gpu_links = joins_gpus(intra_host);
  for (fabric::IntraHostLink& link : intra_host.links) {
    if (link.joins_gpus && hardware.gpu->gcn == "gfx950") link.capacity *= kMi350XgmiSpeedup;
    const bool is_between_gpus = link.joins_gpus || !model.has_gpu_links;
    link.capacity *=
        overrides_.efficiencies[link.joins_gpus ? model.between_gpus : Technology::pcie] *
        (is_between_gpus ? hardware.gpu_link_fraction : 1);
  }
  const auto shared = std::make_shared<const fabric::IntraHost>(std::move(intra_host));
  for (const plan::JobHost& host : model.order)
    model.cluster.hosts[host.host].intra_host = model.cluster.hosts[host.host].intra_host_alone =
        shared;
  return model;
}

}  // namespace ringway::explain::benchmarks
