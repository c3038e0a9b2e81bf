// The two-level algorithm: direct transfers inside each host, and a pattern between the hosts.
#pragma once

#include <memory>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// The leaders of the hosts run `between_hosts`, which must be a single pattern.
Schedule two_level_schedule(Collective collective, Algorithm between_hosts,
                            const std::shared_ptr<const Placement>& placement, int root);

}  // namespace ringway::schedule
