// Describes all rings that NCCL's paths allow. A ring is a tour that visits each stop once. The
// stops are the GPUs, and in a multi-node job also the network.
#pragma once

#include <span>
#include <vector>

#include "channels/routes.hpp"

namespace ringway::channels {

/// Each GB/s of a ring puts `factor` GB/s on a resource.
struct ResourceLoad {
  int resource;
  double factor;
};

/// A leg is one route from a stop to another.
struct Leg {
  int from;
  int to;
  int net;  ///< This is `kNone` unless one of the stops is the network.
  const ChannelRoute* route;
  std::vector<ResourceLoad> loads{};
};

/// A ring lists the indices of its legs, in order.
using Ring = std::vector<int>;

/// The routes must outlive the space.
struct RingSpace {
  /// GPUs that prefer the network get a leg between them only if the rings `found` by NCCL use such
  /// a path. With `shares_ports`, nets on one physical port share that port's bandwidth.
  RingSpace(const topology::System& system, const Routes& routes, const Channels& found,
            bool shares_ports);

  /// Returns the ring's summed load on each resource that it uses.
  [[nodiscard]] std::vector<ResourceLoad> loads_of(const Ring& ring) const;

  int stops;
  std::vector<Leg> legs;
  // The resources are the links that some leg loads.
  std::vector<int> links;
  std::vector<double> capacities;
};

}  // namespace ringway::channels
