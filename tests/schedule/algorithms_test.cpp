// Runs the verifier on every algorithm and collective, for 1 to 33 ranks.
#include "schedule/algorithms.hpp"

#include <random>
#include <set>

#include <gtest/gtest.h>

#include "base/names.hpp"
#include "plan/choice.hpp"
#include "schedule/hierarchy.hpp"
#include "schedule/pattern.hpp"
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

TEST(GroupsInRings, AreCorrectHoweverManyWorkAtATime) {
  for (const int ranks : {33, 47, 64, 100}) {
    const auto placement = on_one_host(ranks);
    const int groups = (ranks + 15) / 16;
    for (int rings = 1; rings <= groups; ++rings) {
      const schedule::Method method{Algorithm::halving_doubling, true, rings};
      expect_correct(method, placement, {all_reduce});
      EXPECT_EQ(schedule::make_schedule(all_reduce, method, placement).takes_turns, rings < groups);
    }
  }
}

/// Returns ranks in random order, in parts of about equal size on up to three levels.
auto with_random_levels(std::mt19937& random, int ranks, int hosts) {
  std::vector<int> positions = schedule::first_numbers(ranks);
  std::ranges::shuffle(positions, random);
  const auto labels = [&](int parts) {
    std::vector<int> level = positions;
    for (int& label : level) label = label * parts / ranks;
    return level;
  };
  std::vector<schedule::Placement::Level> levels;
  for (int parts = hosts; levels.size() < 3;)
    levels.push_back(labels(parts *= 1 + static_cast<int>(random() % 3)));
  return std::make_shared<schedule::Placement>(
      schedule::Placement::from_labels(labels(hosts), levels));
}

TEST_P(Patterns, AreCorrectAtAnyDepth) {
  std::mt19937 random(static_cast<int>(GetParam()));
  std::set<std::size_t> depths;
  for (const int ranks : {9, 12, 14, 16, 17, 17, 17, 23, 29, 36, 41}) {
    const auto placement = with_random_levels(random, ranks, 1 + static_cast<int>(random() % 2));
    depths.insert(schedule::Hierarchy(*placement).tiers().size());
    expect_correct({GetParam(), true}, placement);
    if (placement->hosts() > 1) continue;
    for (const int rings : {1, ranks})
      expect_correct({GetParam(), true, rings}, placement, {all_reduce, reduce_scatter});
  }
  EXPECT_GE(*depths.rbegin(), 3);
}

TEST(SharedCpus, GiveCorrectLeadersAndRings) {
  std::mt19937 random(3);
  for (const int ranks : {2, 4, 5, 9, 16, 17, 40, 70}) {
    for (const int cpu_count : {1, 2, 3, (ranks / 2) + 1}) {
      std::vector<int> cpus(ranks);
      for (int& cpu : cpus) cpu = static_cast<int>(random() % cpu_count);
      std::vector<int> caches = cpus;
      for (int& cache : caches) cache /= 4;
      const auto placement = std::make_shared<schedule::Placement>(
          schedule::Placement::from_labels(std::vector<int>(ranks), {caches}, cpus));
      for (const Algorithm between : {Algorithm::one_shot, Algorithm::two_shot}) {
        for (const bool second_leads : {false, true})
          expect_correct({between, true, 0, true, second_leads}, placement, {all_reduce});
      }
      expect_correct({.pattern = Algorithm::ring, .alternates_cpus = true}, placement);
      expect_correct({Algorithm::halving_doubling, true, cpu_count}, placement, {all_reduce});
    }
  }
}

TEST(SharedCpus, AlternateInARing) {
  const std::vector cpus{5, 5, 5, 7, 7, 7};
  const auto placement = std::make_shared<schedule::Placement>(
      schedule::Placement::from_labels(std::vector<int>(6), {}, cpus));
  const schedule::Schedule ring = schedule::make_schedule(
      all_reduce, {.pattern = Algorithm::ring, .alternates_cpus = true}, placement);
  for (int rank = 0; rank < 6; ++rank)
    EXPECT_NE(cpus[ring.steps(rank).front().targets.front().peer], cpus[rank]);
}

TEST(Groups, AreCorrectOnCrowdedHostsOfUnequalSize) {
  for (const int elsewhere : {0, 1, 20}) {
    std::vector hosts(35 + elsewhere, 0);
    std::fill_n(hosts.begin() + 3, elsewhere, 1);
    const auto placement =
        std::make_shared<schedule::Placement>(schedule::Placement::from_labels(hosts));
    expect_correct({Algorithm::halving_doubling, true, elsewhere == 0 ? 35 : 0}, placement);
  }
}

TEST(Groups, HaveNoMessageWiderThanTheSmallestLimit) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const auto placement = with_random_levels(random, 9 + static_cast<int>(random() % 600),
                                              1 + static_cast<int>(random() % 3));
    const schedule::Limits limits =
        plan::choose_limits({.placement = placement.get()}, {.message_bytes = 64});
    ASSERT_LE(sizeof(double) * schedule::make_schedule(
                                   all_gather, {Algorithm::halving_doubling, true}, placement)
                                   .shape.widest_message,
              limits.message_bytes);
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
