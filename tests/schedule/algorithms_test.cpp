// Runs the verifier on every algorithm and collective, for 1 to 33 ranks.
#include "schedule/algorithms.hpp"

#include <random>
#include <set>

#include <gtest/gtest.h>

#include "base/names.hpp"
#include "plan/choice.hpp"
#include "schedule/verifier.hpp"

namespace ringway {
namespace {

using enum Collective;

constexpr int kMaxVerifiedRanks = 33;
constexpr int kMaxPipelinedRanks = 17;

auto on_one_host(int ranks) {
  return std::make_shared<schedule::Placement>(schedule::Placement::on_one_host(ranks));
}

void expect_correct(schedule::Method method,
                    const std::shared_ptr<const schedule::Placement>& placement,
                    std::initializer_list<Collective> collectives = {
                        all_reduce, reduce_scatter, all_gather, broadcast, reduce}) {
  const int ranks = placement->ranks();
  for (const Collective collective : collectives) {
    std::set roots{0};
    if (has_root(collective)) roots.insert({ranks / 3, ranks / 2, ranks - 1});
    for (const int root : roots) {
      SCOPED_TRACE(testing::Message() << name_of(collective) << " on " << ranks << " ranks and "
                                      << placement->hosts() << " hosts, root " << root);
      const schedule::Schedule made = schedule::make_schedule(collective, method, placement, root);
      // Three strands are the most for a flat schedule in shared memory. Six exceed that depth.
      for (const int strands : {1, 2, 3, 6}) {
        if (strands > 1 && ranks > kMaxPipelinedRanks) break;
        const schedule::Verification verification = schedule::verify(made, strands);
        ASSERT_EQ(verification.fault, "") << strands << " strands";
        const bool promised = !method.two_level && plan::keeps_rank_order(method.pattern);
        ASSERT_TRUE(verification.in_rank_order || !promised);
      }
    }
  }
}

class Patterns : public testing::TestWithParam<Algorithm> {};

TEST_P(Patterns, AreCorrect) {
  for (int ranks = 1; ranks <= kMaxVerifiedRanks; ++ranks)
    expect_correct({GetParam()}, on_one_host(ranks));
}

TEST_P(Patterns, AreCorrectBetweenHosts) {
  std::mt19937 random(1);
  for (int ranks = 1; ranks <= kMaxVerifiedRanks; ++ranks) {
    std::vector<int> in_blocks(ranks);
    std::vector<int> scattered(ranks);
    const int hosts = 1 + static_cast<int>(random() % 7);
    for (int rank = 0; rank < ranks; ++rank) {
      in_blocks[rank] = rank / 4;
      scattered[rank] = static_cast<int>(random() % hosts);
    }
    for (const std::vector<int>& labels : {in_blocks, scattered}) {
      expect_correct({GetParam(), true}, std::make_shared<schedule::Placement>(
                                             schedule::Placement::from_labels(labels)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Patterns,
                         testing::Values(Algorithm::ring, Algorithm::tree,
                                         Algorithm::halving_doubling, Algorithm::recursive_doubling,
                                         Algorithm::one_shot, Algorithm::two_shot),
                         [](const auto& pattern) {
                           std::string name(name_of(pattern.param));
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(DirectSchedules, AreCorrect) {
  for (int ranks = 1; ranks <= kMaxVerifiedRanks; ++ranks) {
    expect_correct({}, on_one_host(ranks), {gather, scatter, all_to_all, barrier});
  }
}

TEST(Ring, DoesNotKeepRankOrder) {
  EXPECT_FALSE(
      schedule::verify(schedule::make_schedule(all_reduce, {Algorithm::ring}, on_one_host(4)))
          .in_rank_order);
}

TEST(Ring, TakesFewStepsToDescribeAtAnySize) {
  const schedule::Schedule ring =
      schedule::make_schedule(all_reduce, {Algorithm::ring}, on_one_host(16384));
  EXPECT_LT(ring.steps(777).size(), 10);
  EXPECT_GT(schedule::unrolled(ring.steps(777)).size(), 32'000);
}

}  // namespace
}  // namespace ringway
