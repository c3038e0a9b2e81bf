// The times here are made up, so no test depends on a clock.
#include "engine/wake_budget.hpp"

#include <gtest/gtest.h>

namespace ringway::engine {
namespace {

using namespace std::chrono_literals;

/// Plays hand-overs after which the caller stays away for `absence`, and counts the deferrals.
int count_deferrals(WakeBudget& budget, int hand_overs, Duration absence) {
  int deferrals = 0;
  for (int done = 0; done < hand_overs; ++done) {
    deferrals += budget.try_defer(Deadline{1s}) ? 1 : 0;
    budget.settle(Deadline{1s} + absence);
  }
  return deferrals;
}

TEST(WakeBudget, NeverWakesForACallerThatWaitsAtOnce) {
  WakeBudget budget;
  EXPECT_EQ(count_deferrals(budget, 1000, 1us), 1000);
  EXPECT_EQ(count_deferrals(budget, 1, 1h), 1);
  EXPECT_EQ(count_deferrals(budget, 1000, 1us), 1000) << "One hold-up must not end the deferrals.";
}

TEST(WakeBudget, CostsACallerThatComputesAboutAMicrosecondForEachHandOver) {
  for (const Duration absence : {100us, 900us, 50'000us}) {
    WakeBudget budget;
    count_deferrals(budget, 100'000, 1us);
    const int deferrals = count_deferrals(budget, 100'000, absence);
    EXPECT_LT(deferrals * std::min(absence, kLingerTime), 100'000 * 1300ns);
  }
}

TEST(WakeBudget, DefersAgainAfterTheCallerHasChangedItsHabits) {
  WakeBudget budget;
  EXPECT_EQ(count_deferrals(budget, 10, 1h), 1);
  EXPECT_GE(count_deferrals(budget, 2000, 1us), 1000);
}

TEST(WakeBudget, CountsTheDelayFromTheFirstOfSeveralHandOvers) {
  WakeBudget budget;
  EXPECT_TRUE(budget.try_defer(Deadline{1s}));
  EXPECT_TRUE(budget.try_defer(Deadline{1s} + 500us));
  budget.settle(Deadline{1s} + 501us);
  EXPECT_FALSE(budget.try_defer(Deadline{2s}));
}

}  // namespace
}  // namespace ringway::engine
