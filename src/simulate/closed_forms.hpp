// What needs no simulation.
#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace ringway::simulate {

/// An all-reduce on a ring whose links are all alike and not shared.
struct IdealRing {
  int ranks;
  double bytes;
  Rate bandwidth;  ///< Of payload.
  double latency;  ///< Of a step, in seconds.

  [[nodiscard]] int steps() const { return 2 * (ranks - 1); }
  [[nodiscard]] double bytes_sent_by_a_rank() const { return steps() * bytes / ranks; }
  [[nodiscard]] double latency_term() const { return steps() * latency; }
  [[nodiscard]] double bandwidth_term() const {
    return bytes_sent_by_a_rank() / bandwidth.bytes_per_second();
  }
  [[nodiscard]] double seconds() const { return latency_term() + bandwidth_term(); }
  /// The size at which the two terms are equal.
  [[nodiscard]] double crossover_bytes() const {
    return ranks * latency * bandwidth.bytes_per_second();
  }
};

/// A step of training. Its collectives go one after the other, each as soon as it can.
struct Overlap {
  double compute;
  /// Each is ready after its share of the compute. With none, the one collective can start at once.
  int buckets;
  double seconds_each;

  [[nodiscard]] double communication() const { return std::max(1, buckets) * seconds_each; }
  [[nodiscard]] double step() const {
    if (buckets == 0) return std::max(compute, seconds_each);
    return std::max(compute + seconds_each, (compute / buckets) + communication());
  }
  [[nodiscard]] double exposed() const { return step() - compute; }
};

}  // namespace ringway::simulate
