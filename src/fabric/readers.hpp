// Reads the description of a cluster: a cluster file, Slurm's topology.conf, or the output of
// ibnetdiscover. The content decides which format a text has.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text_file.hpp"
#include "fabric/cluster.hpp"

namespace ringway::fabric {

inline constexpr std::size_t kMaxFileBytes = 64 * kMiB;

/// These options give what topology.conf and ibnetdiscover leave out. With a cluster file, they are
/// an error.
struct ClusterOptions {
  int nics = 1;  ///< A host has this many NICs on each switch that lists it.
  std::optional<Rate> nic_rate{};
  /// This is the total rate of the links from a switch to its parent.
  std::optional<Rate> uplink_rate{};
  std::optional<double> oversubscription{};
  std::optional<double> latency{};
  std::optional<double> overhead{};
  std::optional<double> efficiency{};
  std::string topology{};
  std::string gpu{};
  /// If this is set and the description has its own rates, the rates above are ignored, and are not
  /// an error.
  bool prefers_file_rates = false;
};

/// Reads a file, and names it in errors. Without a `loader`, the topology inside hosts is ignored.
Cluster load_cluster(const std::string& path, const ClusterOptions& options = {},
                     const IntraHostLoader& loader = {});
/// `path` becomes the cluster's name. Files that the text refers to are looked for beside it.
Cluster read_cluster(std::string_view given, const std::string& path,
                     const ClusterOptions& options = {}, const IntraHostLoader& loader = {});

// `read_cluster` calls one of these three. `wire` holds the latency and efficiency of every link.
Cluster read_cluster_file(std::string_view text, const std::string& path,
                          const IntraHostLoader& loader);
Cluster read_slurm_topology(std::string_view text, const ClusterOptions& options, Wire wire);
Cluster read_ibnetdiscover(std::string_view text, Wire wire);

/// Gives the host its intra-host topology, and one rank for each GPU.
void load_host_topology(Host& host, IntraHostRequest request, const IntraHostLoader& loader);

/// Calls `body`, and puts the line number before the message of an invalid-argument error.
template <class Body>
auto on_line(int line, const Body& body) {
  return with_error_context(fmt::format("line {}", line), body);
}

}  // namespace ringway::fabric
