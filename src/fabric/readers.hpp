// Descriptions of a cluster, told apart by their content.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text_file.hpp"
#include "fabric/cluster.hpp"

namespace ringway::fabric {

inline constexpr std::size_t kMaxFileBytes = 64 * kMiB;

/// What Slurm's and InfiniBand's descriptions leave out. A cluster file takes none of them.
struct ClusterOptions {
  int nics = 1;  ///< Of a host, on each switch that lists it.
  std::optional<Rate> nic_rate{};
  std::optional<Rate> uplink_rate{};  ///< Of all the links from a switch to its parent.
  std::optional<double> oversubscription{};
  std::optional<double> latency{};
  std::optional<double> overhead{};
  std::optional<double> efficiency{};
  std::string topology{};
  std::string gpu{};
  bool prefers_file_rates = false;  ///< Rates that a description states itself are then no error.
};

/// Its errors name the file. Without a `loader`, the insides of hosts are left out.
Cluster load_cluster(const std::string& path, const ClusterOptions& options = {},
                     const IntraHostLoader& loader = {});
/// `path` names the text, and says where the files that it refers to are.
Cluster read_cluster(std::string_view given, const std::string& path,
                     const ClusterOptions& options = {}, const IntraHostLoader& loader = {});

// The readers behind it.
Cluster read_cluster_file(std::string_view text, const std::string& path,
                          const IntraHostLoader& loader);
Cluster read_slurm_topology(std::string_view text, const ClusterOptions& options, Wire wire);
Cluster read_ibnetdiscover(std::string_view text, Wire wire);

/// Gives the host its inside, and a rank for each GPU.
void furnish(Host& host, IntraHostRequest request, const IntraHostLoader& loader);

/// Calls `body`, and puts the line before what it finds wrong.
template <class Body>
auto on_line(int line, const Body& body) {
  return with_error_context(fmt::format("line {}", line), body);
}

}  // namespace ringway::fabric
