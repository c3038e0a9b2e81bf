// NCCL's and RCCL's tables of the speeds and the number of channels that a search may use.
#pragma once

#include <span>

#include "channels/channels.hpp"
#include "topology/system.hpp"

namespace ringway::channels {

/// Returns the speeds that a search tries for a channel, from the fastest to the slowest.
std::span<const Bandwidth> speed_table(const topology::System& system);

int max_rings(topology::Library library);

}  // namespace ringway::channels
