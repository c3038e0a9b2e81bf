#pragma once

#include <memory>
#include <string>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// A definite way to run a collective: one pattern, among all ranks or only between the hosts.
struct Method {
  Algorithm pattern = Algorithm::one_shot;
  bool two_level = false;

  bool operator==(const Method&) const = default;
};

/// Such as "ring", "direct (one-shot)" or "two-level (ring)".
std::string describe(Collective collective, Method method);

/// Gather, scatter, all-to-all, send and receive are direct, whatever the method.
Schedule make_schedule(Collective collective, Method method,
                       const std::shared_ptr<const Placement>& placement, int root = 0);

}  // namespace ringway::schedule
