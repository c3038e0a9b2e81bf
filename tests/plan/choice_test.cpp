// Tests the rules that choose a call's algorithm.
#include "plan/choice.hpp"

#include <set>

#include <gtest/gtest.h>

#include "base/units.hpp"
#include "schedule/verifier.hpp"

namespace ringway {
namespace {

std::string chosen(const std::vector<int>& hosts, std::size_t bytes,
                   plan::SelectionInputs inputs = {}) {
  const schedule::Placement placement = schedule::Placement::from_labels(hosts);
  inputs.placement = &placement;
  return describe(Collective::all_reduce,
                  plan::choose_method(Collective::all_reduce, bytes, inputs));
}

TEST(Choice, FollowsSizeRankCountAndHosts) {
  EXPECT_EQ(chosen({0, 0, 0, 0}, 8), "direct (one-shot)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB), "direct (two-shot)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB, {.oversubscribed = true}), "ring");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB, {.oversubscribed = true, .has_shared_buffers = true}),
            "direct (two-shot)");
  EXPECT_EQ(chosen({0, 1, 2, 3}, 8), "recursive-doubling");
  EXPECT_EQ(chosen({0, 1, 2, 3}, kMiB), "halving-doubling");
  EXPECT_EQ(chosen({0, 1, 2, 3}, kGiB), "ring");
  EXPECT_EQ(chosen({0, 1, 2}, kGiB), "ring");
  EXPECT_EQ(chosen({0, 0, 1, 1, 2, 2}, kGiB), "two-level (ring)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, 8, {.forced = Algorithm::tree}), "tree");
  EXPECT_EQ(chosen(std::vector(32, 0), 8), "direct (one-shot)");
  EXPECT_EQ(chosen(std::vector(33, 0), 8), "two-level (one-shot)");
  EXPECT_EQ(chosen(std::vector(33, 0), kMiB), "two-level (two-shot)");
}

TEST(Choice, IgnoresSharedCpusWhenReproducible) {
  const auto placement =
      schedule::Placement::from_labels(std::vector(4, 0), {}, /*cpus=*/{0, 0, 1, 1});
  for (const std::size_t bytes : {64 * kKiB, 16 * kMiB}) {
    for (const bool reproducible : {false, true}) {
      const plan::SelectionInputs inputs{
          .placement = &placement, .oversubscribed = true, .reproducible = reproducible};
      const schedule::Method method = plan::choose_method(Collective::all_reduce, bytes, inputs);
      EXPECT_EQ(method.leads_by_cpu || method.alternates_cpus, !reproducible);
    }
  }
}

TEST(Choice, LetsTheTwoRanksOfACpuLeadInTurn) {
  // A leader is a rank that sends to another CPU. The first list is for even calls.
  const auto leaders = [](const std::vector<int>& cpus) {
    const auto placement = std::make_shared<schedule::Placement>(
        schedule::Placement::from_labels(std::vector<int>(cpus.size()), {}, cpus));
    std::vector methods{plan::choose_method(
        Collective::all_reduce, 64 * kKiB, {.placement = placement.get(), .oversubscribed = true})};
    if (const auto odd = plan::choose_for_odd_calls(methods[0], *placement))
      methods.push_back(*odd);
    std::vector<std::set<int>> found;
    for (const schedule::Method method : methods) {
      const auto made = schedule::make_schedule(Collective::all_reduce, method, placement);
      std::set<int>& ranks = found.emplace_back();
      for (int rank = 0; rank < placement->ranks(); ++rank) {
        for (const schedule::Step& step : made.steps(rank)) {
          for (const schedule::Operand& target : step.targets) {
            if (target.peer >= 0 && cpus[target.peer] != cpus[rank]) ranks.insert(rank);
          }
        }
      }
    }
    return found;
  };
  using Turns = std::vector<std::set<int>>;
  EXPECT_EQ(leaders({0, 0, 1, 1}), (Turns{{0, 2}, {1, 3}}));
  EXPECT_EQ(leaders({0, 1, 0, 1, 0}), (Turns{{0, 1}, {0, 3}}));
  EXPECT_EQ(leaders({0, 0, 0, 1, 1, 1}), (Turns{{0, 3}}));
}

TEST(Choice, KeepsRankOrderWhenReproducible) {
  for (const std::vector<int>& hosts :
       {std::vector(6, 0), std::vector(33, 0), {0, 1, 2, 3, 4, 5}, {0, 1, 0, 1, 0, 2}}) {
    const schedule::Placement placement = schedule::Placement::from_labels(hosts);
    const auto by_number =
        std::make_shared<schedule::Placement>(schedule::Placement::on_one_host(placement.ranks()));
    for (const Collective collective :
         {Collective::all_reduce, Collective::reduce_scatter, Collective::reduce}) {
      for (std::size_t bytes = 1; bytes <= kGiB; bytes *= 8) {
        const schedule::Method method = plan::choose_method(
            collective, bytes,
            {.placement = &placement, .oversubscribed = true, .reproducible = true});
        EXPECT_TRUE(schedule::verify(schedule::make_schedule(collective, method, by_number, 3))
                        .in_rank_order);
      }
    }
  }
}

}  // namespace
}  // namespace ringway
