// Which nets each GPU prefers.
#pragma once

#include <span>
#include <vector>

#include "topology/view.hpp"

namespace ringway::topology {

/// The GPU's share of its nearest nets. Channel c uses entry c, modulo their number.
std::vector<int> preferred_nets(const View& view, int gpu);

/// The GPU that prefers the net for the lowest channel, or `kNone`.
int owner_of(const View& view, int net);

/// The nets that a search tries for these GPUs: the preferred ones, then those within `limit`.
std::vector<int> candidate_nets(const View& view, std::span<const int> gpus, PathType limit);

}  // namespace ringway::topology
