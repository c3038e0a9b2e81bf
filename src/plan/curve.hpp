// A job's time at other sizes.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// A few seconds.
inline constexpr std::size_t kCurveEffort = 30'000'000;

struct Timing {
  std::size_t bytes;
  double seconds;
};

/// From 1 KiB to beyond the job's own size, whose result is `known`, and in that order. The ends
/// come first and then ever finer steps, for as long as `effort` of the simulator's work lasts, so
/// a job that alone takes more has no other size. A barrier has no size at all.
std::vector<Timing> time_over_sizes(simulate::Network& network, const Job& job, const Result& known,
                                    std::uint64_t seed = 0, std::size_t effort = kCurveEffort);

}  // namespace ringway::plan
