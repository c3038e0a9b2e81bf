// Formulas for the cases that need no simulation.
#pragma once

#include <algorithm>

#include "base/collective.hpp"
#include "base/units.hpp"

namespace ringway::simulate {

/// An all-reduce on a ring whose links are all the same and carry no other traffic.
struct IdealRing {
  int ranks;
  double bytes;
  Rate bandwidth;  ///< This is a payload rate.
  double latency;  ///< Each step costs this many seconds to start.

  [[nodiscard]] int steps() const { return 2 * (ranks - 1); }
  [[nodiscard]] double bytes_sent_per_rank() const { return steps() * bytes / ranks; }
  [[nodiscard]] double bytes_on_wire() const { return bytes_sent_per_rank() * ranks; }
  [[nodiscard]] double latency_term() const { return steps() * latency; }
  [[nodiscard]] double bandwidth_term() const {
    return bytes_sent_per_rank() / bandwidth.bytes_per_second();
  }
  [[nodiscard]] double seconds() const { return latency_term() + bandwidth_term(); }
  /// The two bandwidths are those of nccl-tests, in GB/s. They are 0 if the ring takes no time.
  [[nodiscard]] double algbw() const { return seconds() > 0 ? bytes / seconds() / 1e9 : 0; }
  [[nodiscard]] double busbw() const { return algbw() * bus_factor(Collective::all_reduce, ranks); }
  /// Returns the size at which the two terms are equal.
  [[nodiscard]] double crossover_bytes() const {
    return ranks * latency * bandwidth.bytes_per_second();
  }
};

/// A training step in which communication overlaps compute. Its collectives run one after the
/// other, each as early as possible. All times are in seconds.
struct Overlap {
  double compute;
  /// Each bucket is one collective, which is ready after an equal part of the compute. With 0
  /// buckets there is one collective, which can start at once.
  int buckets;
  double seconds_each;

  [[nodiscard]] double communication() const { return std::max(1, buckets) * seconds_each; }
  [[nodiscard]] double step() const {
    if (buckets == 0) return std::max(compute, seconds_each);
    return std::max(compute + seconds_each, (compute / buckets) + communication());
  }
  /// Returns the time of communication that the compute does not hide.
  [[nodiscard]] double exposed() const { return step() - compute; }
};

}  // namespace ringway::simulate
