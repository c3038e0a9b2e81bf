// What no set of rings can exceed over NCCL's paths, whatever their number, speeds and path types.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

struct Bound {
  /// Every GB/s of any ring puts at least one GB/s on these links together, if each link's load is
  /// counted `weight` times. So the bound is the sum of weight times bandwidth.
  struct Part {
    int link;
    double weight;
  };
  double total;
  std::vector<Part> cut;  ///< Empty for one GPU alone.
};

/// `found` are the rings of NCCL's search.
Bound ring_bound(const topology::View& view, const Channels& found);

}  // namespace ringway::channels
