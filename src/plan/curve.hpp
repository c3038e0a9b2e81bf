// Predicts a job's time over a range of sizes.
#pragma once

#include <vector>

#include "plan/bound.hpp"
#include "plan/job.hpp"

namespace ringway::plan {

struct Timing {
  std::size_t bytes;
  double seconds;
  Algorithm algorithm;
};

/// Returns timings in the order of their sizes, from 1 KiB to beyond the job's own size, whose
/// result is `known`. This takes a few seconds, or four more simulations if they take longer. A job
/// that is costly to simulate gets fewer sizes, and keeps the algorithm of `known`. A barrier has
/// no size, and gets no timings.
std::vector<Timing> time_over_sizes(simulate::Network& network, Job job, const Result& known,
                                    std::uint64_t seed = 0);

/// Scales the job's bound to the sizes of `timings`. The results have the algorithm `automatic`.
std::vector<Timing> bound_over_sizes(const Job& job, const LowerBound& bound,
                                     std::vector<Timing> timings);

}  // namespace ringway::plan
