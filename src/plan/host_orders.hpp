// Orders of hosts that are worth simulating.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// Where the hosts of another leaf begin, and the end.
std::vector<int> leaf_boundaries(const simulate::Network& network, const HostOrder& order);

/// Each leaf's hosts together, each pod's leaves together, and so on. The first host stays, and
/// nothing moves that need not.
HostOrder grouped(const simulate::Network& network, const HostOrder& order);

/// The leaves of a grouped order, rearranged for the quickest round trip of a message of `bytes`.
HostOrder toured(simulate::Network& network, const HostOrder& order, double bytes);

}  // namespace ringway::plan
