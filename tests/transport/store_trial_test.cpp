#include "transport/shm/store_trial.hpp"

#include <gtest/gtest.h>

namespace ringway {
namespace {

/// The share of fills that stream, once the trial has had time to learn these costs.
double streamed_share(transport::StoreTrial& trial, int ordinary_cost, int streaming_cost) {
  constexpr int kFills = 2048;
  int streamed = 0;
  for (int fill = -kFills; fill < kFills; ++fill) {
    if (fill >= 0 && trial.streams()) ++streamed;
    const Duration took{trial.streams() ? streaming_cost : ordinary_cost};
    trial.record(kMiB, trial.is_timed() ? took : Duration{});
  }
  return static_cast<double>(streamed) / kFills;
}

TEST(StoreTrial, FollowsWhicheverIsClearlyFaster) {
  transport::StoreTrial trial;
  EXPECT_LT(streamed_share(trial, 500, 900), 0.03);
  EXPECT_GT(streamed_share(trial, 1300, 700), 0.97);
  EXPECT_LT(streamed_share(trial, 800, 700), 0.03);
}

}  // namespace
}  // namespace ringway
