#include "plan/choice.hpp"

#include <gtest/gtest.h>

#include "base/units.hpp"
#include "schedule/verifier.hpp"

namespace ringway {
namespace {

std::string chosen(const std::vector<int>& hosts, std::size_t bytes, Conditions conditions = {}) {
  const Placement placement = Placement::from_labels(hosts);
  conditions.placement = &placement;
  return describe(Collective::all_reduce, choose_method(Collective::all_reduce, bytes, conditions));
}

TEST(Choice, FollowsSizeRankCountAndHosts) {
  EXPECT_EQ(chosen({0, 0, 0, 0}, 8), "direct (one-shot)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB), "direct (two-shot)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB, {.crowded = true}), "ring");
  EXPECT_EQ(chosen({0, 0, 0, 0}, kMiB, {.crowded = true, .has_shared_buffers = true}),
            "direct (two-shot)");
  EXPECT_EQ(chosen({0, 1, 2, 3}, 8), "recursive-doubling");
  EXPECT_EQ(chosen({0, 1, 2, 3}, kGiB), "halving-doubling");
  EXPECT_EQ(chosen({0, 1, 2}, kGiB), "ring");
  EXPECT_EQ(chosen({0, 0, 1, 1, 2, 2}, kGiB), "two-level (ring)");
  EXPECT_EQ(chosen({0, 0, 0, 0}, 8, {.forced = Algorithm::tree}), "tree");
}

TEST(Choice, IsProvenToKeepRankOrderWhenReproducible) {
  for (const std::vector<int>& hosts :
       {std::vector(6, 0), {0, 1, 2, 3, 4, 5}, {0, 1, 0, 1, 0, 2}}) {
    const Placement placement = Placement::from_labels(hosts);
    const auto by_number = std::make_shared<Placement>(Placement::on_one_host(placement.ranks()));
    for (const Collective collective :
         {Collective::all_reduce, Collective::reduce_scatter, Collective::reduce}) {
      for (std::size_t bytes = 1; bytes <= kGiB; bytes *= 8) {
        const Method method = choose_method(
            collective, bytes, {.placement = &placement, .crowded = true, .reproducible = true});
        EXPECT_TRUE(verify(make_schedule(collective, method, by_number, 3)).in_rank_order);
      }
    }
  }
}

}  // namespace
}  // namespace ringway
