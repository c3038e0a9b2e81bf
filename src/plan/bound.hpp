// A lower bound on a job's time, which no algorithm and no order of hosts can beat.
//
// A *cut* divides the fabric into parts. The collective decides how many bytes must cross the cut,
// and the cut's links decide how fast they can. The bound comes from the tightest cut that is
// tried: around each host, each leaf and each pod, and across the slowest links between switches.
#pragma once

#include <string>

#include "plan/job.hpp"

namespace ringway::plan {

struct LowerBound {
  double seconds = 0;
  std::string cut{};  ///< This names the tightest cut, as in "the links that leave h[0-3]".
};

/// The bound ignores background traffic. It lets switches reduce only if the job's algorithm does.
LowerBound lower_bound(const fabric::Cluster& cluster, const Job& job);

}  // namespace ringway::plan
