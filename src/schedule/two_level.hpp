// The two-level algorithm: transfers inside nested groups of ranks, and a pattern between the
// largest groups. In spite of its name, it has as many tiers as hierarchy.hpp finds.
#pragma once

#include <memory>

#include "schedule/algorithms.hpp"
#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// The leaders run the method's pattern.
Schedule two_level_schedule(Collective collective, Method method,
                            const std::shared_ptr<const Placement>& placement, int root);

}  // namespace ringway::schedule
