#pragma once

#include <span>

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

/// The speeds that a search tries for a channel, the fastest first.
std::span<const Bandwidth> speed_table(const topology::View& view);

int most_rings(topology::Library library);

}  // namespace ringway::channels
