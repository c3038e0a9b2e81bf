#include "schedule/verifier.hpp"

#include <gmock/gmock.h>

#include "schedule/algorithms.hpp"

namespace ringway {
namespace {

using testing::HasSubstr;
using Steps = std::vector<Step>;

Schedule all_reduce(Algorithm algorithm, int ranks) {
  return make_schedule(Collective::all_reduce, {algorithm},
                       std::make_shared<Placement>(Placement::on_one_host(ranks)));
}

/// The fault found once `damage` has been done to every rank's steps.
std::string fault_after(Schedule schedule, const std::function<void(int, Steps&)>& damage) {
  schedule.steps = [&, sound = schedule.steps](int rank) {
    Steps steps = unrolled(sound(rank));
    damage(rank, steps);
    return steps;
  };
  return verify(schedule).fault;
}

TEST(Verifier, RejectsALostPiece) {
  const Schedule sound = all_reduce(Algorithm::one_shot, 3);
  EXPECT_THAT(
      fault_after(sound, [](int, Steps& steps) { std::erase(steps.back().sources, kInput); }),
      HasSubstr("is lost"));
  EXPECT_THAT(fault_after(sound, [](int, Steps& steps) { steps.clear(); }), HasSubstr("is lost"));
}

TEST(Verifier, RejectsADoubledPiece) {
  EXPECT_THAT(fault_after(all_reduce(Algorithm::one_shot, 3),
                          [](int, Steps& steps) { steps.back().sources.push_back(kInput); }),
              HasSubstr("is doubled"));
}

TEST(Verifier, RejectsADeadlock) {
  EXPECT_THAT(fault_after(all_reduce(Algorithm::one_shot, 2),
                          [](int, Steps& steps) { std::ranges::reverse(steps); }),
              HasSubstr("deadlock"));
}

TEST(Verifier, RejectsRanksThatAddInDifferentOrders) {
  EXPECT_THAT(fault_after(all_reduce(Algorithm::one_shot, 3),
                          [](int rank, Steps& steps) {
                            if (rank == 1) std::ranges::reverse(steps.back().sources);
                          }),
              HasSubstr("another order"));
}

TEST(Verifier, RejectsRoundingOnTheWay) {
  EXPECT_THAT(fault_after(all_reduce(Algorithm::ring, 3),
                          [](int, Steps& steps) { steps[1].targets[0].form = Form::original; }),
              HasSubstr("rounds"));
}

TEST(Verifier, MissesNoDroppedOrRepeatedStep) {
  for (const Algorithm algorithm :
       {Algorithm::ring, Algorithm::tree, Algorithm::halving_doubling}) {
    const Schedule sound = all_reduce(algorithm, 5);
    for (int victim = 0; victim < sound.ranks; ++victim) {
      for (std::ptrdiff_t at = 0; at < std::ssize(unrolled(sound.steps(victim))); ++at) {
        const auto drop = [&](int rank, Steps& steps) {
          if (rank == victim) steps.erase(steps.begin() + at);
        };
        const auto repeat = [&](int rank, Steps& steps) {
          if (rank == victim) steps.insert(steps.begin() + at, steps[at]);
        };
        EXPECT_NE(fault_after(sound, drop), "");
        EXPECT_NE(fault_after(sound, repeat), "");
      }
    }
  }
}

TEST(Verifier, ProvesReductionInASwitchOnTwoChannels) {
  constexpr int kRanks = 4;
  const auto steps = [](int me) {
    Steps made;
    for (const int channel : {0, 1}) {
      Step step{.pieces = {channel}, .channel = channel};
      for (int rank = 0; rank < kRanks; ++rank) {
        step.sources.push_back(message(rank, Form::original));
        step.targets.push_back(message(rank, Form::result));
      }
      if (me < kRanks) {
        made.push_back({{channel}, {kInput}, {message(kRanks, Form::original)}, {}, 0, channel});
        step.sources = {message(kRanks, Form::result)};
        step.targets = {kOutput};
      }
      made.push_back(step);
    }
    return made;
  };
  const Schedule schedule{
      .ranks = kRanks, .switches = 1, .shape = {.pieces = 2, .footprint = kRanks}, .steps = steps};
  EXPECT_EQ(verify(schedule).fault, "");
}

}  // namespace
}  // namespace ringway
