#include "fabric/readers.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace ringway::fabric {
namespace {

enum class Format { cluster_file, slurm, ibnetdiscover };

/// Without what a paste from a web page or a chat brings along. Lines keep their numbers.
std::string without_markup(std::string_view text) {
  constexpr std::string_view kHardSpace = "\xC2\xA0";
  std::string plain;
  for (std::string_view line : lines_of(text)) {
    if (trimmed(line).starts_with("```")) line = {};
    for (std::size_t at = 0; (at = line.find(kHardSpace)) != std::string_view::npos;
         line.remove_prefix(at + kHardSpace.size())) {
      plain.append(line.substr(0, at)).push_back(' ');
    }
    plain.append(line).push_back('\n');
  }
  return plain;
}

Format format_of(std::string_view text) {
  for (const std::string_view raw : lines_of(text)) {
    const std::string line = lower_case(trimmed(raw));
    if (line.starts_with("[[")) break;
    if (line.starts_with("switchname") || line.starts_with("blockname")) return Format::slurm;
    if (line.starts_with("- topology:")) {
      throw_invalid("this is topology.yaml; give what `scontrol show topology` prints instead");
    }
    if (line.starts_with("<")) {
      throw_invalid("this is XML; name a host's topology in a cluster file, with `topology`");
    }
    const bool is_node = line.starts_with("switch") || line.starts_with("ca");
    if (is_node && line.find('=') > line.find('"') && line.find('"') != std::string::npos) {
      return Format::ibnetdiscover;
    }
  }
  return Format::cluster_file;
}

void refuse_rates(const ClusterOptions& options, std::string_view file) {
  if (options.prefers_file_rates) return;
  if (options.nic_rate || options.uplink_rate || options.oversubscription) {
    throw_invalid(
        "{} gives its own rates; --network, --uplink and --oversubscription are for "
        "Slurm's topology.conf",
        file);
  }
}

void furnish_all(Cluster& cluster, const ClusterOptions& options, const IntraHostLoader& loader) {
  std::map<int, Host> by_nics;
  for (const int index : cluster.hosts_with_ranks()) {
    Host& host = cluster.hosts[index];
    const int nics = static_cast<int>(host.nics.size());
    Host& model = by_nics[nics];
    if (!model.intra_host) {
      furnish(
          model,
          {options.topology, options.gpu, nics,
           nics == 0 ? kDefaultRate : host.nics.front().wire.line_rate, cluster.hosts.size() > 1},
          loader);
    }
    host.ranks = model.ranks;
    host.intra_host = model.intra_host;
    host.intra_host_alone = model.intra_host_alone;
  }
}

Cluster read_foreign(std::string_view text, Format format, const ClusterOptions& options,
                     const IntraHostLoader& loader) {
  const Wire wire{.efficiency = options.efficiency.value_or(1),
                  .latency = options.latency.value_or(kDefaultLatency)};
  if (format == Format::ibnetdiscover) refuse_rates(options, "ibnetdiscover");
  Cluster cluster = format == Format::slurm ? read_slurm_topology(text, options, wire)
                                            : read_ibnetdiscover(text, wire);
  cluster.overhead = options.overhead.value_or(kDefaultOverhead);
  if (!options.efficiency) cluster.assume("All of the line rate is payload (--efficiency).");
  if (!options.latency) {
    cluster.assume(fmt::format("A link takes {} (--latency).", format_seconds(kDefaultLatency)));
  }
  if (!options.overhead) {
    cluster.assume(fmt::format("A step costs {} (--overhead).", format_seconds(kDefaultOverhead)));
  }
  if (options.topology.empty()) {
    cluster.assume("A host has one rank (--topology).");
  } else {
    furnish_all(cluster, options, loader);
  }
  return cluster;
}

}  // namespace

void furnish(Host& host, IntraHostRequest request, const IntraHostLoader& loader) {
  host.intra_host = host.intra_host_alone = loader(request);
  host.ranks = static_cast<int>(host.intra_host->gpus.size());
  if (!request.has_other_hosts) return;
  request.has_other_hosts = false;
  host.intra_host_alone = loader(request);
}

Cluster read_cluster(std::string_view given, const std::string& path, const ClusterOptions& options,
                     const IntraHostLoader& loader) {
  const std::string text = without_markup(given);
  if (trimmed(text).empty()) throw_invalid("it is empty");
  const Format format = format_of(text);
  if (format == Format::cluster_file) {
    refuse_rates(options, "a cluster file");
    if (options.latency || options.overhead || options.efficiency || !options.topology.empty()) {
      throw_invalid(
          "write latency, overhead, efficiency and topology in the cluster file; the "
          "flags are for topology.conf and ibnetdiscover");
    }
  }
  Cluster cluster = format == Format::cluster_file ? read_cluster_file(text, path, loader)
                                                   : read_foreign(text, format, options, loader);
  cluster.name = path;
  if (cluster.hosts_with_ranks().empty()) throw_invalid("it has no host with a rank");
  return cluster;
}

Cluster load_cluster(const std::string& path, const ClusterOptions& options,
                     const IntraHostLoader& loader) {
  return with_error_context(
      path, [&] { return read_cluster(read_text(path, kMaxFileBytes), path, options, loader); });
}

}  // namespace ringway::fabric
