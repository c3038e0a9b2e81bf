// Solves the asymmetric travelling salesman problem, to find the cheapest ring.
#pragma once

#include <span>
#include <vector>

namespace ringway::channels {

/// Up to this many stops, the tour is optimal. With more, it comes from a heuristic.
inline constexpr int kMaxStopsSolvedExactly = 12;

/// Returns the stops in the order of the tour. `costs[from * stops + to]` must be finite and not
/// negative.
std::vector<int> cheap_tour(int stops, std::span<const double> costs);

}  // namespace ringway::channels
