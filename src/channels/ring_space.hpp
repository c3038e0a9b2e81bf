// All the rings that NCCL's paths allow. The stops are the GPUs and, with other nodes, the network.
#pragma once

#include <span>
#include <vector>

#include "channels/routes.hpp"

namespace ringway::channels {

/// For each GB/s of a ring, `factor` GB/s on a link.
struct Load {
  int resource;
  double factor;
};

/// A way from one stop to another.
struct Leg {
  int from;
  int to;
  int net;  ///< If one of the stops is the network.
  const Route* route;
  std::vector<Load> loads{};
};

/// Its legs, in order.
using Ring = std::vector<int>;

/// The routes must outlive it.
struct RingSpace {
  /// GPUs that would rather use the network have a leg only if the rings `found` by NCCL need one.
  /// With `shares_wires`, nets that are one physical port have one port's bandwidth between them.
  RingSpace(const topology::View& view, const Routes& routes, const Channels& found,
            bool shares_wires);

  /// Each resource once.
  [[nodiscard]] std::vector<Load> loads_of(const Ring& ring) const;

  int stops;
  std::vector<Leg> legs;
  // The resources are the links that some leg loads.
  std::vector<int> links;
  std::vector<double> capacities;
};

}  // namespace ringway::channels
