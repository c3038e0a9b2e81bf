// Tests the choice between ordinary and streaming stores, with made-up times.
#include "transport/shm/store_policy.hpp"

#include <gtest/gtest.h>

namespace ringway {
namespace {

/// Returns the fraction of fills that stream, once the policy has had time to learn these costs.
double streamed_fraction(transport::StorePolicy& policy, int ordinary_cost, int streaming_cost) {
  constexpr int kFills = 2048;
  int streamed = 0;
  for (int fill = -kFills; fill < kFills; ++fill) {
    if (fill >= 0 && policy.streams()) ++streamed;
    const Duration took{policy.streams() ? streaming_cost : ordinary_cost};
    policy.record(kMiB, policy.is_timed() ? took : Duration{});
  }
  return static_cast<double>(streamed) / kFills;
}

TEST(StorePolicy, FollowsWhicheverIsClearlyFaster) {
  transport::StorePolicy policy;
  EXPECT_LT(streamed_fraction(policy, 500, 900), 0.03);
  EXPECT_GT(streamed_fraction(policy, 1300, 700), 0.97);
  EXPECT_LT(streamed_fraction(policy, 800, 700), 0.03);
}

}  // namespace
}  // namespace ringway
