// Tests the choice between ordinary and streaming stores, with made-up times.
#include "transport/shm/timed_choice.hpp"

#include <gtest/gtest.h>

namespace ringway {
namespace {

/// Returns the fraction of fills that stream, once the choice has had time to learn these costs.
double streamed_fraction(transport::StoreChoice& choice, int ordinary_cost, int streaming_cost) {
  constexpr int kFills = 2048;
  int streamed = 0;
  for (int fill = -kFills; fill < kFills; ++fill) {
    if (fill >= 0 && choice.is_other()) ++streamed;
    const Duration took{choice.is_other() ? streaming_cost : ordinary_cost};
    choice.record(kMiB, choice.is_timed() ? took : Duration{});
  }
  return static_cast<double>(streamed) / kFills;
}

TEST(TimedChoice, FollowsWhicheverIsClearlyFaster) {
  transport::StoreChoice choice;
  EXPECT_LT(streamed_fraction(choice, 500, 900), 0.03);
  EXPECT_GT(streamed_fraction(choice, 1300, 700), 0.97);
  EXPECT_LT(streamed_fraction(choice, 800, 700), 0.03);
}

TEST(TimedChoice, TriesTheSameWayAsANeighbourThatHasChosenOtherwise) {
  transport::StoreChoice usual;
  transport::StoreChoice other;
  ASSERT_LT(streamed_fraction(usual, 500, 900), 0.03);
  ASSERT_GT(streamed_fraction(other, 900, 500), 0.97);
  unsigned timed = 0;
  for (unsigned job = 0; job < transport::kStoreTrials.period; ++job) {
    ASSERT_EQ(usual.is_timed(), other.is_timed());
    if (usual.is_timed()) {
      ++timed;
      EXPECT_EQ(usual.is_other(), other.is_other());
    }
    usual.record(1, Duration{usual.is_other() ? 900 : 500});
    other.record(1, Duration{other.is_other() ? 500 : 900});
  }
  EXPECT_EQ(timed, 2 * transport::kStoreTrials.timed);
}

TEST(TimedChoice, FavoursTheOtherWayOnlyIfItWasNotClearlySlower) {
  const auto is_other_when_favoured = [](int other_cost) {
    transport::StoreChoice choice;
    while (!choice.is_timed()) choice.record(1, {});
    while (!choice.is_other()) choice.record(1, Duration{500});
    while (choice.is_other()) choice.record(1, Duration{other_cost});
    choice.favour_other();
    return choice.is_other();
  };
  EXPECT_TRUE(is_other_when_favoured(550));
  EXPECT_FALSE(is_other_when_favoured(1000));
}

}  // namespace
}  // namespace ringway
