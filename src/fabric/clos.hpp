// Builds the Clos fabrics that a few numbers describe: leaf-spine, fat tree and rail-optimised.
#pragma once

#include <optional>
#include <span>

#include "fabric/cluster.hpp"

namespace ringway::fabric {

struct ClosShape {
  /// Each NIC of a host goes to a different leaf, which it shares with the same NIC of other hosts.
  bool has_rails = false;
  int hosts_per_leaf = 1;
  /// If this is set, core switches connect the spines of the pods.
  std::optional<int> leaves_per_pod{};
  /// A pod has this many spines. The default is one for each uplink of a leaf.
  std::optional<int> spines{};
  std::optional<int> uplinks{};  ///< A leaf has this many cables to spines.
  double oversubscription = 1;   ///< This ratio decides the uplinks if `uplinks` is not set.
  Wire wire{};
  int line = 0;
};

/// Connects the unconnected NICs of `hosts` to new switches: leaf0, spine0, core0 and so on.
void build_clos(Cluster& cluster, const ClosShape& shape, std::span<const int> hosts);

}  // namespace ringway::fabric
