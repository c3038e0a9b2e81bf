// The most that rings of any widths can carry together: a linear program with a variable for every
// ring, of which only those are written down that the links' prices show to be worth it.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "channels/ring_space.hpp"

namespace ringway::channels {

/// Counts arithmetic in place of time, so that results are the same on every run.
struct Work {
  std::int64_t left;

  [[nodiscard]] bool is_spent() const { return left <= 0; }
};

struct Packing {
  struct Part {
    Ring ring;
    double width;
  };
  std::vector<Part> parts;  ///< The widest first.
  double total = 0;

  /// Where cheapest rings are found exactly: the proof that no packing exceeds `bound`. At these
  /// prices every ring costs at least 1, and all resources together cost `bound`.
  double bound = std::numeric_limits<double>::infinity();
  std::vector<double> prices;
};

struct PackingTask {
  std::span<const double> capacities;
  double enough;           ///< It stops at this total.
  double least_width = 0;  ///< Legs that cannot carry this much are not used.
};

Packing pack_rings(const RingSpace& space, const PackingTask& task, Work& work);

}  // namespace ringway::channels
