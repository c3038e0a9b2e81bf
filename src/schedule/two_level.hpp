#pragma once

#include <memory>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// Direct transfers inside each host, and `between_hosts` among their leaders.
Schedule two_level_schedule(Collective collective, Algorithm between_hosts,
                            const std::shared_ptr<const Placement>& placement, int root);

}  // namespace ringway::schedule
