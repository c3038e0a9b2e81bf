// Orders of hosts that are worth simulating.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// Where the hosts of another leaf begin, and the end.
std::vector<int> leaf_boundaries(const simulate::Network& network, const Order& order);

/// Each leaf's hosts together, each pod's leaves together, and so on. The first host stays, and
/// nothing moves that need not.
Order grouped(const simulate::Network& network, const Order& order);

/// The leaves of a grouped order, rearranged for the quickest round trip of a message of `bytes`.
Order toured(simulate::Network& network, const Order& order, double bytes);

}  // namespace ringway::plan
