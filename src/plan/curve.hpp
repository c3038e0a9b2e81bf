// A job's time at other sizes.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

struct Timing {
  std::size_t bytes;
  double seconds;
  Algorithm algorithm;
};

/// In rising order, from 1 KiB to beyond the job's own size, whose result is `known`. It takes a
/// few seconds, or four more runs if that is longer: a costly job gets fewer sizes, and keeps the
/// way of `known`. A barrier has no size.
std::vector<Timing> time_over_sizes(simulate::Network& network, Job job, const Result& known,
                                    std::uint64_t seed = 0);

}  // namespace ringway::plan
