// Makes the orders of hosts that are worth simulating.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// Returns each position in `order` at which the leaf changes, starting with 0, and then its size.
std::vector<int> leaf_boundaries(const simulate::Network& network, const HostOrder& order);

/// Puts the hosts of each leaf together, the leaves of each pod together, and so on. The first host
/// stays first, and the given order decides all ties.
HostOrder group_by_leaf(const simulate::Network& network, const HostOrder& order);

/// Reorders the leaves of a grouped order, so that a message of `bytes` goes around them quickly.
HostOrder shortest_tour(simulate::Network& network, const HostOrder& order, double bytes);

}  // namespace ringway::plan
