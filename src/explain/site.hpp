// The cluster on which a table's job is simulated.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "explain/setting.hpp"
#include "plan/job.hpp"

namespace ringway::explain {

/// What is known of the hosts, with a guess for the rest.
struct Hardware {
  const topology::GpuModel* gpu;  ///< Null for Ringway's own calls on host memory.
  topology::HostNetwork network;
  int domain_hosts = 1;
  double inside_share = 1;  ///< Of the links between its GPUs that the usual machine has.
};

/// An NVLink domain counts as one host.
struct Site {
  fabric::Cluster cluster;
  plan::HostOrder order;
  Technology between_gpus;  ///< The one whose efficiency those links have.
  bool has_gpu_links = false;
  bool is_described = false;  ///< By a file of the user's.

  [[nodiscard]] const fabric::Host& first() const { return cluster.hosts[order.front().host]; }
  /// Of the first host, as the job sees it; may be null.
  [[nodiscard]] const fabric::IntraHost* intra_host() const {
    return (order.size() > 1 ? first().intra_host : first().intra_host_alone).get();
  }
};

class SiteBuilder {
 public:
  explicit SiteBuilder(const Overrides& given) : given_(given) {}

  /// The user's cluster, or else one switch with at most `most_hosts` on it. Its links have the
  /// efficiencies that go with the way, and no latency.
  Site build(const Setting& setting, const Hardware& hardware, Algorithm algorithm, int most_hosts);

 private:
  const fabric::IntraHost& inside_for(const Setting& setting, const Hardware& hardware, int gpus,
                                      topology::HostNetwork network, bool has_others);

  const Overrides& given_;
  std::map<std::string, fabric::IntraHost> insides_;
};

}  // namespace ringway::explain
