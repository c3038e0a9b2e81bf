// The two-level algorithm: transfers inside nested groups of ranks, and a pattern between the
// largest groups. In spite of its name, it has as many tiers as hierarchy.hpp finds.
#pragma once

#include <memory>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// The leaders run `between`, which must be a single pattern. Transfers inside the groups are
/// direct, unless `rings` is positive and there is a single host. The lowest groups then pass their
/// columns round a ring. In an all-reduce on one tier, at most `rings` groups work at a time.
Schedule two_level_schedule(Collective collective, Algorithm between, int rings,
                            const std::shared_ptr<const Placement>& placement, int root);

}  // namespace ringway::schedule
