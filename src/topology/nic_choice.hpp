// NCCL's rules for which network ports ("nets") each GPU uses.
#pragma once

#include <span>
#include <vector>

#include "topology/system.hpp"

namespace ringway::topology {

/// Returns the GPU's part of its nearest nets. Channel c uses entry c modulo their number. Follows
/// NCCL's ncclTopoGetLocalNet.
std::vector<int> preferred_nets(const System& system, int gpu);

/// Returns the GPU that prefers the net for the lowest channel, or `kNone`. Follows NCCL's
/// ncclTopoGetLocalGpu.
int owner_of(const System& system, int net);

/// Returns the nets that a search tries for these GPUs: first the preferred ones, and then all
/// whose path type is within `limit`. Follows NCCL's ncclTopoSelectNets.
std::vector<int> candidate_nets(const System& system, std::span<const int> gpus, PathType limit);

}  // namespace ringway::topology
