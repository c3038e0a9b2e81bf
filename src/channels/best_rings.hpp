// Better rings than NCCL's, at one of its speeds and within its limit on their number.
#pragma once

#include <optional>

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

/// The best that beat those `found` by NCCL. Of equal totals, the one with fewer rings.
std::optional<Channels> better_rings(const topology::View& view, const Channels& found,
                                     double bound);

/// The most that equal rings at one of NCCL's speeds could total within `bound`.
double best_total_within(const topology::View& view, double bound);

}  // namespace ringway::channels
