// Fractional ring packing: the most bandwidth that rings of any speeds can carry together.
//
// This is a linear program with one variable for each possible ring, and one constraint for each
// link. There are too many rings to list, so it is solved by column generation. The dual solution
// gives each link a price. The cheapest ring at these prices is a travelling salesman's tour, and
// it enters the basis if it costs less than 1.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "channels/ring_space.hpp"

namespace ringway::channels {

/// The solver's effort is limited by a count of operations, not by time, so that every run gives
/// the same result.
struct WorkBudget {
  std::int64_t left;

  [[nodiscard]] bool is_spent() const { return left <= 0; }
};

struct Packing {
  struct Part {
    Ring ring;
    double speed;
  };
  std::vector<Part> parts;  ///< The fastest ring comes first.
  double total = 0;

  /// If the cheapest rings are found exactly, `prices` proves that no packing exceeds `bound`. At
  /// these prices every ring costs at least 1, and all resources together cost `bound`.
  double bound = std::numeric_limits<double>::infinity();
  std::vector<double> prices;
};

struct PackingTask {
  std::span<const double> capacities;
  double enough;         ///< The solver stops when it reaches this total.
  double min_speed = 0;  ///< Legs that cannot carry this much are not used.
};

Packing pack_rings(const RingSpace& space, const PackingTask& task, WorkBudget& work);

}  // namespace ringway::channels
