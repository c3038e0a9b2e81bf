// Tests the travelling salesman solver: exactly for few stops, and on a hard case for many.
#include "channels/tour.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

namespace ringway::channels {
namespace {

std::vector<int> in_order(int stops) {
  std::vector<int> tour(stops);
  std::iota(tour.begin(), tour.end(), 0);
  return tour;
}

double cost_of(const std::vector<int>& tour, const std::vector<double>& costs) {
  double sum = 0;
  for (std::size_t place = 0; place < tour.size(); ++place)
    sum += costs[(tour[place] * tour.size()) + tour[(place + 1) % tour.size()]];
  return sum;
}

TEST(Tours, AreTheCheapestOfAllOrders) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const int stops = 2 + static_cast<int>(seed % 6);
    std::vector<double> costs(stops * stops);
    for (double& cost : costs) cost = static_cast<double>(random() % 10);
    std::vector<int> order = in_order(stops);
    double least = cost_of(order, costs);
    while (std::ranges::next_permutation(order).found)
      least = std::min(least, cost_of(order, costs));
    const std::vector<int> tour = cheap_tour(stops, costs);
    EXPECT_THAT(tour, testing::UnorderedElementsAreArray(order));
    EXPECT_EQ(cost_of(tour, costs), least) << seed;
  }
}

TEST(Tours, WithManyStopsFindTheOnlyCheapEdgeToTheLastStop) {
  constexpr int kStops = 40;
  for (int exit_stop = 0; exit_stop < kStops - 1; ++exit_stop) {
    std::vector<double> costs(kStops * kStops);
    for (int from = 0; from < kStops; ++from)
      costs[(from * kStops) + kStops - 1] = from == exit_stop ? 0 : 1;
    const std::vector<int> tour = cheap_tour(kStops, costs);
    EXPECT_THAT(tour, testing::UnorderedElementsAreArray(in_order(kStops)));
    EXPECT_EQ(cost_of(tour, costs), 0) << exit_stop;
  }
}

}  // namespace
}  // namespace ringway::channels
