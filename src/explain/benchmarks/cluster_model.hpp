// Builds the cluster on which a table's job is simulated.
#pragma once

#include <map>
#include <string>

#include "explain/benchmarks/hardware.hpp"
#include "plan/job.hpp"

namespace ringway::explain::benchmarks {

/// A cluster whose links already have their efficiencies. An NVLink domain counts as one host.
struct ClusterModel {
  fabric::Cluster cluster;
  plan::HostOrder order;
  Technology between_gpus;     ///< The links between GPUs have the efficiency of this technology.
  bool has_gpu_links = false;  ///< NVLink or xGMI joins the GPUs.
  bool is_from_file = false;   ///< The user gave a cluster or a topology, and so knows its names.

  /// Returns the inside of the first host as the job sees it, or null if the job uses no GPUs.
  [[nodiscard]] const fabric::IntraHost* intra_host() const {
    const fabric::Host& first = cluster.hosts[order.front().host];
    return (order.size() > 1 ? first.intra_host : first.intra_host_alone).get();
  }
};

/// The builder caches the inside of each kind of host, because NCCL's channel search is slow.
class ClusterModelBuilder {
 public:
  explicit ClusterModelBuilder(const Overrides& overrides) : overrides_(overrides) {}

  /// Returns the user's cluster, or else one switch with at most `max_hosts` hosts. The efficiency
  /// of the links between GPUs depends on `algorithm`.
  ClusterModel build(const JobConfig& job, const Hardware& hardware, Algorithm algorithm,
                     int max_hosts);

 private:
  const fabric::IntraHost& intra_host_for(const JobConfig& job, const Hardware& hardware, int gpus,
                                          topology::HostNetwork network, bool has_other_hosts);

  const Overrides& overrides_;
  std::map<std::string, fabric::IntraHost> intra_hosts_;
};

}  // namespace ringway::explain::benchmarks
