#include "channels/tour.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace ringway::channels {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

struct Costs {
  int stops;
  std::span<const double> matrix;

  double operator()(int from, int to) const { return matrix[(from * stops) + to]; }
};

/// The Held-Karp algorithm finds the cheapest path from the last stop through each set of other
/// stops, for each stop at which that path can end.
std::vector<int> exact_tour(const Costs& cost) {
  const int home = cost.stops - 1;
  const unsigned all = (1U << static_cast<unsigned>(home)) - 1;
  std::vector<double> cheapest((all + 1) * static_cast<std::size_t>(home));
  const auto last_before = [&](unsigned set, int next) {
    std::pair best{set == 0 ? cost(home, next) : kInfinite, home};
    for (unsigned rest = set; rest != 0; rest &= rest - 1) {
      const int last = std::countr_zero(rest);
      const double sum = cheapest[(set * home) + last] + cost(last, next);
      if (sum < best.first) best = {sum, last};
    }
    return best;
  };
  const auto without = [](unsigned set, int stop) {
    return set & ~(1U << static_cast<unsigned>(stop));
  };
  for (unsigned set = 1; set <= all; ++set) {
    for (unsigned rest = set; rest != 0; rest &= rest - 1) {
      const int last = std::countr_zero(rest);
      cheapest[(set * home) + last] = last_before(without(set, last), last).first;
    }
  }
  std::vector<int> tour{home};
  for (unsigned set = all; set != 0; set = without(set, tour.back()))
    tour.push_back(last_before(set, tour.back()).second);
  std::ranges::reverse(tour);
  return tour;
}

std::vector<int> nearest_neighbours(const Costs& cost, int start) {
  std::vector<int> tour(cost.stops);
  for (int place = 0; place < cost.stops; ++place) tour[place] = (start + place) % cost.stops;
  for (auto next = tour.begin() + 1; next != tour.end(); ++next) {
    std::iter_swap(next, std::ranges::min_element(next, tour.end(), {},
                                                  [&](int stop) { return cost(next[-1], stop); }));
  }
  return tour;
}

/// Swaps two adjacent parts of the tour, of which the first starts at the second stop, if that
/// makes the tour cheaper. Both parts keep their direction, because costs are not symmetric.
bool swap_stretches(const Costs& cost, std::vector<int>& tour) {
  constexpr double kMinSaving = 1e-12;
  for (int middle = 2; middle < cost.stops; ++middle) {
    const double saved = cost(tour[0], tour[1]) - cost(tour[0], tour[middle]);
    if (saved <= 0) continue;
    for (int end = middle + 1; end <= cost.stops; ++end) {
      const int after = tour[end % cost.stops];
      if (saved + cost(tour[middle - 1], tour[middle]) + cost(tour[end - 1], after) -
              cost(tour[end - 1], tour[1]) - cost(tour[middle - 1], after) >
          kMinSaving) {
        std::rotate(tour.begin() + 1, tour.begin() + middle, tour.begin() + end);
        return true;
      }
    }
  }
  return false;
}

std::vector<int> improved_tour(const Costs& cost) {
  constexpr int kStarts = 4;
  std::pair<double, std::vector<int>> best{kInfinite, {}};
  for (int start = 0; start < kStarts; ++start) {
    std::vector<int> tour =
        nearest_neighbours(cost, cost.stops - 1 - (start * cost.stops / kStarts));
    for (int idle = 0, turns = 0; idle < cost.stops && turns < 64 * cost.stops; ++turns) {
      idle = swap_stretches(cost, tour) ? 0 : idle + 1;
      std::ranges::rotate(tour, tour.begin() + 1);
    }
    double sum = 0;
    for (int place = 0; place < cost.stops; ++place)
      sum += cost(tour[place], tour[(place + 1) % cost.stops]);
    if (sum < best.first) best = {sum, std::move(tour)};
  }
  return best.second;
}

}  // namespace

std::vector<int> cheap_tour(int stops, std::span<const double> costs) {
  return stops <= kMaxStopsSolvedExactly ? exact_tour({stops, costs})
                                         : improved_tour({stops, costs});
}

}  // namespace ringway::channels
