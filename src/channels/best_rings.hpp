// Looks for rings with more bandwidth than NCCL's. NCCL must be able to run them, so all rings have
// one speed from NCCL's table, and their number is within NCCL's limit.
#pragma once

#include <optional>

#include "channels/channels.hpp"
#include "topology/system.hpp"

namespace ringway::channels {

/// Returns the best rings that beat those `found` by NCCL, if there are any. If two results have
/// the same total, the one with fewer rings wins.
std::optional<Channels> better_rings(const topology::System& system, const Channels& found,
                                     double bound);

/// Returns the largest product of a ring count and one of NCCL's speeds that is within `bound`.
double best_total_within(const topology::System& system, double bound);

}  // namespace ringway::channels
