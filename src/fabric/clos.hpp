// Fabrics that a few numbers describe.
#pragma once

#include <optional>
#include <span>

#include "fabric/cluster.hpp"

namespace ringway::fabric {

struct Shape {
  bool has_rails = false;  ///< Each NIC of a host has a leaf of its own, shared with its peers.
  int hosts_per_leaf = 1;
  std::optional<int> leaves_per_pod{};  ///< With it, cores join the spines of the pods.
  std::optional<int> spines{};          ///< Of a pod. Without it, one for each uplink.
  std::optional<int> uplinks{};         ///< Of a leaf.
  double oversubscription = 1;          ///< Gives the uplinks, if nothing else does.
  Wire wire{};
  int line = 0;
};

/// Plugs those NICs of `hosts` that lead nowhere into new switches: leaf0, spine0, core0 and so on.
void build_shape(Cluster& cluster, const Shape& shape, std::span<const int> hosts);

}  // namespace ringway::fabric
