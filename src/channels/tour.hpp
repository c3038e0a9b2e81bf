// The travelling salesman's problem.
#pragma once

#include <span>
#include <vector>

namespace ringway::channels {

/// Up to so many stops, a tour is the cheapest there is. Beyond, it is a good one.
inline constexpr int kMaxStopsSolvedExactly = 12;

/// The order of the stops. `costs[from * stops + to]` is finite and not negative.
std::vector<int> cheap_tour(int stops, std::span<const double> costs);

}  // namespace ringway::channels
