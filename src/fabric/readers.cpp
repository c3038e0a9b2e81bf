#include "fabric/readers.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace ringway::fabric {
namespace {

enum class FileFormat { cluster_file, slurm, ibnetdiscover };

FileFormat format_of(std::string_view text) {
  for (const std::string_view raw : lines_of(text)) {
    const std::string line = lower_case(trimmed(raw));
    if (line.starts_with("[[")) break;
    if (line.starts_with("switchname") || line.starts_with("blockname")) return FileFormat::slurm;
    if (line.starts_with("- topology:")) {
      throw_invalid(
          "Slurm's topology.yaml is not supported; give the output of `scontrol show topology` "
          "instead");
    }
    if (line.starts_with("<")) {
      throw_invalid(
          "this file is XML, and does not describe a cluster; to use it as the topology of a host, "
          "name it with the key `topology` in a cluster file");
    }
    const bool is_node = line.starts_with("switch") || line.starts_with("ca");
    if (is_node && line.find('=') > line.find('"') && line.find('"') != std::string::npos) {
      return FileFormat::ibnetdiscover;
    }
  }
  return FileFormat::cluster_file;
}

void reject_rates(const ClusterOptions& options, std::string_view file) {
  if (options.prefers_file_rates) return;
  if (options.nic_rate || options.uplink_rate || options.oversubscription) {
    throw_invalid(
        "{} gives its own rates; --network, --uplink and --oversubscription are only for "
        "Slurm's topology.conf",
        file);
  }
}

void load_host_topologies(Cluster& cluster, const ClusterOptions& options,
                          const IntraHostLoader& loader) {
  std::map<int, Host> by_nics;
  for (const int index : cluster.hosts_with_ranks()) {
    Host& host = cluster.hosts[index];
    const int nics = static_cast<int>(host.nics.size());
    Host& prototype = by_nics[nics];
    if (!prototype.intra_host) {
      load_host_topology(
          prototype,
          {options.topology, options.gpu, nics,
           nics == 0 ? kDefaultRate : host.nics.front().wire.line_rate, cluster.hosts.size() > 1},
          loader);
    }
    host.ranks = prototype.ranks;
    host.intra_host = prototype.intra_host;
    host.intra_host_alone = prototype.intra_host_alone;
  }
}

Cluster read_tool_output(std::string_view text, FileFormat format, const ClusterOptions& options,
                         const IntraHostLoader& loader) {
  const Wire wire{.efficiency = options.efficiency.value_or(1),
                  .latency = options.latency.value_or(kDefaultLatency)};
  if (format == FileFormat::ibnetdiscover) reject_rates(options, "ibnetdiscover");
  Cluster cluster = format == FileFormat::slurm ? read_slurm_topology(text, options, wire)
                                                : read_ibnetdiscover(text, wire);
  cluster.overhead = options.overhead.value_or(kDefaultOverhead);
  if (!options.efficiency)
    cluster.assume("Efficiency (--efficiency) not set; counting 100% of the line rate as payload.");
  if (!options.latency) {
    cluster.assume(fmt::format("Link latency (--latency) not set; using {}.",
                               format_seconds(kDefaultLatency)));
  }
  if (!options.overhead) {
    cluster.assume(fmt::format("Software overhead per step (--overhead) not set; using {}.",
                               format_seconds(kDefaultOverhead)));
  }
  if (options.topology.empty()) {
    cluster.assume("Host topology (--topology) not set; using one rank per host.");
  } else {
    load_host_topologies(cluster, options, loader);
  }
  return cluster;
}

}  // namespace

void load_host_topology(Host& host, IntraHostRequest request, const IntraHostLoader& loader) {
  host.intra_host = host.intra_host_alone = loader(request);
  host.ranks = static_cast<int>(host.intra_host->gpus.size());
  if (!request.has_other_hosts) return;
  request.has_other_hosts = false;
  host.intra_host_alone = loader(request);
}

Cluster read_cluster(std::string_view given, const std::string& path, const ClusterOptions& options,
                     const IntraHostLoader& loader) {
  const std::string text = without_markup(given);
  if (trimmed(text).empty()) throw_invalid("the file is empty");
  const FileFormat format = format_of(text);
  if (format == FileFormat::cluster_file) {
    reject_rates(options, "a cluster file");
    if (options.latency || options.overhead || options.efficiency || !options.topology.empty()) {
      throw_invalid(
          "--latency, --overhead, --efficiency and --topology are only for topology.conf and "
          "ibnetdiscover; set these values in the cluster file instead");
    }
  }
  Cluster cluster = format == FileFormat::cluster_file
                        ? read_cluster_file(text, path, loader)
                        : read_tool_output(text, format, options, loader);
  cluster.name = path;
  if (cluster.hosts_with_ranks().empty()) throw_invalid("the cluster has no host with a rank");
  return cluster;
}

Cluster load_cluster(const std::string& path, const ClusterOptions& options,
                     const IntraHostLoader& loader) {
  return with_error_context(
      path, [&] { return read_cluster(read_text(path, kMaxFileBytes), path, options, loader); });
}

}  // namespace ringway::fabric
