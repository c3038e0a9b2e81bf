// The channels that NCCL finds: a sequence of attempts with ever looser settings.
#pragma once

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

/// Throws if the machine has no GPU, or no net to reach the other nodes by.
NodeChannels search_channels(const topology::View& view);

/// The trees that NCCL finds to go with so many rings.
Channels search_trees(const topology::View& view, int rings);

}  // namespace ringway::channels
