// An upper bound on the total bandwidth of any set of rings over NCCL's paths. The bound holds for
// any number of rings, at any speeds and with any path types.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/system.hpp"

namespace ringway::channels {

struct RingBound {
  /// Each GB/s of any ring puts at least one GB/s on the bottleneck links together, if each link's
  /// load is multiplied by its `weight`. So the bound is the sum of weight times bandwidth.
  struct Part {
    int link;
    double weight;
  };
  double total;
  std::vector<Part> cut;  ///< This is empty for a single GPU, and if no ring exists.
};

/// `found` must be the rings of NCCL's search.
RingBound ring_bound(const topology::System& system, const Channels& found);

}  // namespace ringway::channels
