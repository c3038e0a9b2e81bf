// Tests the tree along which payloads of any size are merged.
#include "schedule/merge_tree.hpp"

#include <bit>

#include <gtest/gtest.h>

#include "schedule/verifier.hpp"

namespace ringway {
namespace {

TEST(MergeTree, IsCorrectAndInRankOrder) {
  for (int ranks = 1; ranks <= 33; ++ranks) {
    const schedule::Verification verification = schedule::verify(schedule::merge_tree(ranks));
    EXPECT_EQ(verification.fault, "") << ranks;
    EXPECT_TRUE(verification.in_rank_order) << ranks;
  }
}

TEST(MergeTree, JoinsAdjacentRangesAtLogarithmicDepth) {
  for (int ranks = 1; ranks <= 33; ++ranks) {
    SCOPED_TRACE(ranks);
    const schedule::Schedule tree = schedule::merge_tree(ranks);
    // This counts the merges on the longest path into a rank's payload.
    std::vector<int> depth(ranks);
    int edges = 0;
    for (int rank = ranks - 1; rank >= 0; --rank) {
      int end = rank + 1;
      for (const schedule::Step& step : tree.steps(rank)) {
        if (step.sources.size() == 1) continue;
        ASSERT_EQ(step.sources.size(), 2);
        ASSERT_EQ(step.sources[1].peer, end);
        EXPECT_EQ(tree.steps(end).back().targets.at(0).peer, rank);
        depth[rank] = std::max(depth[rank], depth[end]) + 1;
        end = schedule::end_of_subtree(end, ranks);
        ++edges;
      }
      EXPECT_EQ(end, schedule::end_of_subtree(rank, ranks));
    }
    EXPECT_EQ(edges, ranks - 1);
    EXPECT_EQ(depth[0], std::bit_width(static_cast<unsigned>(ranks - 1)));
  }
}

}  // namespace
}  // namespace ringway
