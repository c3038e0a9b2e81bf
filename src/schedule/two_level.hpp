// The two-level algorithm: transfers inside nested groups of ranks, and a pattern between the
// largest groups. In spite of its name, it has as many tiers as hierarchy.hpp finds.
#pragma once

#include <memory>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// The leaders run `between`, which must be a single pattern. Transfers inside the groups are
/// direct, except that on a single host `rings_inside` makes the lowest groups pass their columns
/// round a ring.
Schedule two_level_schedule(Collective collective, Algorithm between, bool rings_inside,
                            const std::shared_ptr<const Placement>& placement, int root);

}  // namespace ringway::schedule
