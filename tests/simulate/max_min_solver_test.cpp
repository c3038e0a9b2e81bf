// Compares the incremental max-min solver with the textbook algorithm, on random networks.
#include "simulate/max_min_solver.hpp"

#include <algorithm>
#include <limits>
#include <random>

#include <gtest/gtest.h>

namespace ringway::simulate {
namespace {

/// Computes max-min fair rates from scratch, by progressive filling.
std::vector<double> fill_progressively(std::vector<double> left,
                                       const std::vector<MaxMinSolver::FlowSpec>& paths,
                                       std::vector<bool> rises) {
  std::vector<double> rates(paths.size());
  while (std::ranges::count(rises, true) > 0) {
    std::vector<double> demand(left.size());
    for (std::size_t flow = 0; flow < paths.size(); ++flow) {
      for (const auto [link, fraction] : paths[flow].uses)
        demand[link] += rises[flow] ? fraction * paths[flow].weight : 0;
    }
    double step = std::numeric_limits<double>::infinity();
    for (std::size_t link = 0; link < left.size(); ++link) {
      if (demand[link] > 0) step = std::min(step, left[link] / demand[link]);
    }
    for (std::size_t link = 0; link < left.size(); ++link) left[link] -= step * demand[link];
    for (std::size_t flow = 0; flow < paths.size(); ++flow) {
      if (!rises[flow]) continue;
      rates[flow] += step * paths[flow].weight;
      rises[flow] = std::ranges::all_of(paths[flow].uses,
                                        [&](fabric::LinkUse use) { return left[use.link] > 1e-9; });
    }
  }
  return rates;
}

TEST(MaxMinSolver, StaysMaxMinFairWhileFlowsStartAndStop) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](std::size_t end) { return static_cast<int>(random() % end); };
    std::vector<double> capacities(1 + below(20));
    for (double& capacity : capacities) capacity = 1 + below(seed % 2 == 0 ? 3 : 100);
    std::vector<fabric::LinkUses> routes(1 + below(40));
    std::vector<MaxMinSolver::FlowSpec> paths;
    for (fabric::LinkUses& route : routes) {
      for (int link = below(capacities.size()); link < std::ssize(capacities);
           link += 1 + below(12))
        route.push_back({link, 1.0 / (1 + below(2))});
      paths.push_back({route, 1.0 + below(2)});
    }
    MaxMinSolver sharing(capacities, paths);
    std::vector<bool> runs(paths.size());
    for (int change = 0; change < 60; ++change) {
      for (int count = below(3); count >= 0; --count) {
        const int flow = below(paths.size());
        runs[flow].flip();
        sharing.set_running(flow, runs[flow]);
      }
      sharing.settle(change);
      const std::vector<double> fair = fill_progressively(capacities, paths, runs);
      for (int flow = 0; flow < std::ssize(paths); ++flow) {
        ASSERT_NEAR(sharing.rate(flow), fair[flow], 2e-3 * fair[flow])
            << "seed " << seed << ", change " << change;
      }
    }
  }
}

}  // namespace
}  // namespace ringway::simulate
