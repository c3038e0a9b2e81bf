// A time that no algorithm and no order can beat, from what must cross the fabric's cuts.
#pragma once

#include <string>

#include "plan/job.hpp"

namespace ringway::plan {

struct Bound {
  double seconds = 0;
  std::string cut{};  ///< Such as "the links round h[0-3]".
};

/// It takes the fabric as free of other traffic, and switches as reducing only if the job's way
/// has them do so.
Bound lower_bound(const fabric::Cluster& cluster, const Job& job);

}  // namespace ringway::plan
