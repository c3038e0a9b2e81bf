// Damages correct schedules in several ways, and checks that the verifier finds each fault.
#include "schedule/verifier.hpp"

#include <gmock/gmock.h>

#include "schedule/algorithms.hpp"

namespace ringway {
namespace {

using testing::HasSubstr;
using Steps = std::vector<schedule::Step>;

schedule::Schedule all_reduce_schedule(Algorithm algorithm, int ranks) {
  return schedule::make_schedule(
      Collective::all_reduce, {algorithm},
      std::make_shared<schedule::Placement>(schedule::Placement::on_one_host(ranks)));
}

/// Returns the fault that the verifier finds after `damage` has changed every rank's steps.
std::string fault_after(schedule::Schedule schedule,
                        const std::function<void(int, Steps&)>& damage) {
  schedule.steps = [&, correct = schedule.steps](int rank) {
    Steps steps = schedule::unrolled(correct(rank));
    damage(rank, steps);
    return steps;
  };
  return schedule::verify(schedule).fault;
}

TEST(Verifier, RejectsALostPiece) {
  const schedule::Schedule correct = all_reduce_schedule(Algorithm::one_shot, 3);
  EXPECT_THAT(
      fault_after(correct,
                  [](int, Steps& steps) { std::erase(steps.back().sources, schedule::kInput); }),
      HasSubstr("is lost"));
  EXPECT_THAT(fault_after(correct, [](int, Steps& steps) { steps.clear(); }), HasSubstr("is lost"));
}

TEST(Verifier, RejectsADoubledPiece) {
  EXPECT_THAT(
      fault_after(all_reduce_schedule(Algorithm::one_shot, 3),
                  [](int, Steps& steps) { steps.back().sources.push_back(schedule::kInput); }),
      HasSubstr("is doubled"));
}

TEST(Verifier, RejectsADeadlock) {
  EXPECT_THAT(fault_after(all_reduce_schedule(Algorithm::one_shot, 2),
                          [](int, Steps& steps) { std::ranges::reverse(steps); }),
              HasSubstr("deadlock"));
}

TEST(Verifier, RejectsRanksThatAddInDifferentOrders) {
  EXPECT_THAT(fault_after(all_reduce_schedule(Algorithm::one_shot, 3),
                          [](int rank, Steps& steps) {
                            if (rank == 1) std::ranges::reverse(steps.back().sources);
                          }),
              HasSubstr("another order"));
}

TEST(Verifier, RejectsRoundingOnTheWay) {
  EXPECT_THAT(
      fault_after(all_reduce_schedule(Algorithm::ring, 3),
                  [](int, Steps& steps) { steps[1].targets[0].form = schedule::Form::original; }),
      HasSubstr("rounds"));
}

TEST(Verifier, MissesNoDroppedOrRepeatedStep) {
  for (const Algorithm algorithm :
       {Algorithm::ring, Algorithm::tree, Algorithm::halving_doubling}) {
    const schedule::Schedule correct = all_reduce_schedule(algorithm, 5);
    for (int victim = 0; victim < correct.ranks; ++victim) {
      for (std::ptrdiff_t at = 0; at < std::ssize(schedule::unrolled(correct.steps(victim)));
           ++at) {
        const auto drop = [&](int rank, Steps& steps) {
          if (rank == victim) steps.erase(steps.begin() + at);
        };
        const auto repeat = [&](int rank, Steps& steps) {
          if (rank == victim) steps.insert(steps.begin() + at, steps[at]);
        };
        EXPECT_NE(fault_after(correct, drop), "");
        EXPECT_NE(fault_after(correct, repeat), "");
      }
    }
  }
}

TEST(Verifier, RejectsStrandsThatOverfillTheLinksOfAHost) {
  schedule::Schedule schedule = all_reduce_schedule(Algorithm::one_shot, 2);
  schedule.hosts = std::make_shared<schedule::Placement>(schedule::Placement::on_one_host(2));
  schedule.steps = [correct = schedule.steps](int rank) {
    Steps steps = correct(rank);
    steps.back().starts_round = true;
    return steps;
  };
  EXPECT_EQ(schedule::verify(schedule, 3).fault, "");
  EXPECT_THAT(schedule::verify(schedule, 5).fault, HasSubstr("deadlock"));
}

TEST(Verifier, ProvesReductionInASwitchOnTwoChannels) {
  constexpr int kRanks = 4;
  const auto steps = [](int me) {
    Steps made;
    for (const int channel : {0, 1}) {
      schedule::Step step{.pieces = {channel}, .channel = channel};
      for (int rank = 0; rank < kRanks; ++rank) {
        step.sources.push_back(schedule::message(rank, schedule::Form::original));
        step.targets.push_back(schedule::message(rank, schedule::Form::result));
      }
      if (me < kRanks) {
        made.push_back({{channel},
                        {schedule::kInput},
                        {schedule::message(kRanks, schedule::Form::original)},
                        {},
                        0,
                        channel});
        step.sources = {schedule::message(kRanks, schedule::Form::result)};
        step.targets = {schedule::kOutput};
      }
      made.push_back(step);
    }
    return made;
  };
  const schedule::Schedule schedule{
      .ranks = kRanks, .switches = 1, .shape = {.pieces = 2, .footprint = kRanks}, .steps = steps};
  EXPECT_EQ(schedule::verify(schedule).fault, "");
}

}  // namespace
}  // namespace ringway
