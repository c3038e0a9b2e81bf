// Tests `all_reduce_v` among ranks that reach each other.
#include <algorithm>
#include <map>
#include <random>

#include "support/job.hpp"
#include "support/payloads.hpp"

namespace ringway::test {
namespace {

using testing::Each;

class Merging : public testing::TestWithParam<Job> {};

TEST_P(Merging, FollowsTheDocumentedTree) {
  const std::map<int, std::string> expected{{1, "0"},
                                            {2, "(0+1)"},
                                            {3, "((0+1)+2)"},
                                            {4, "((0+1)+(2+3))"},
                                            {5, "(((0+1)+2)+(3+4))"},
                                            {8, "(((0+1)+(2+3))+((4+5)+(6+7)))"}};
  run(GetParam(), [&](Communicator& world) {
    EXPECT_EQ(text_of(world.all_reduce_v(bytes_of(std::to_string(world.rank())), bracket)),
              expected.at(world.size()));
    const NamedMerge finished{"brackets", bracket,
                              [](ByteView all) { return concatenate(all, bytes_of("!")); }};
    EXPECT_EQ(text_of(world.all_reduce_v(bytes_of(std::to_string(world.rank())), finished)),
              expected.at(world.size()) + "!");
    world.close();
  });
}

TEST_P(Merging, TakesPayloadsOfAnySize) {
  static constexpr std::array<std::size_t, 7> kSizes{0, 1, 96, 97, 70'001, 0, 1'500'007};
  run(GetParam(), [](Communicator& world) {
    EXPECT_EQ(world.all_reduce_v({}, concatenate), Bytes{});
    for (std::size_t shift = 0; shift < kSizes.size(); shift += 2) {
      const auto payload = [&](int rank) {
        return pattern(kSizes.at((rank + shift) % kSizes.size()), rank);
      };
      Bytes expected;
      for (int rank = 0; rank < world.size(); ++rank)
        expected = concatenate(expected, payload(rank));
      EXPECT_TRUE(world.all_reduce_v(payload(world.rank()), concatenate) == expected);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(On, Merging, testing::ValuesIn(on_every_fabric({1, 2, 3, 4, 5, 8})),
                         testing::PrintToStringParamName());

TEST(Merging40, UnequalAndEmptyListsGiveAllRanksTheSameBytes) {
  constexpr int kRanks = 40;
  const auto list_of = [](int rank) {
    Bytes list = pattern(rank % 3 == 0 ? 0 : 37 * rank, rank);
    std::ranges::sort(list);
    return list;
  };
  // This merge keeps 256 entries and favours the left operand, so its result depends on the order.
  const Merge thinning = [](ByteView left, ByteView right) {
    Bytes all(left.size() + right.size());
    std::ranges::merge(left, right, all.begin());
    Bytes kept;
    for (std::size_t index = 0; index < std::min<std::size_t>(256, all.size()); ++index) {
      kept.push_back(all[index * std::max<std::size_t>(256, all.size()) / 256]);
    }
    if (!left.empty()) kept.front() = left.front();
    return kept;
  };
  const std::function<Bytes(int, int)> serial = [&](int first, int count) {
    if (count == 1) return list_of(first);
    const int power = static_cast<int>(std::bit_floor(static_cast<unsigned>(count)));
    const int left = std::min(power, count - (power / 2));
    return thinning(serial(first, left), serial(first + left, count - left));
  };
  const Bytes expected = serial(0, kRanks);
  ASSERT_EQ(expected.size(), 256);
  run({.ranks = kRanks, .fabric = Fabric::mixed}, [&](Communicator& world) {
    EXPECT_EQ(world.all_reduce_v(list_of(world.rank()), thinning), expected);
  });
}

class MergingAmongFive : public testing::TestWithParam<Job> {
 protected:
  static std::vector<Outcome> outcomes(const Body& body) {
    Job job = GetParam();
    job.options.payload_limit = 1000;
    return outcomes_together(job, body);
  }
};

TEST_P(MergingAmongFive, ThousandsOfCallsMixWithOtherCollectives) {
  run(GetParam(), [](Communicator& world) {
    std::mt19937 same_on_all_ranks(1);
    for (int call = 0; call < 3000; ++call) {
      std::array sum{world.rank()};
      const auto kind = same_on_all_ranks() % 4;
      Pending pending;
      if (kind == 0) world.all_reduce(sum);
      if (kind == 1) pending = world.start_all_reduce(sum);
      if (kind == 2) world.broadcast(sum, call % 5);

      Bytes mine;
      Bytes expected;
      for (int rank = 0; rank < world.size(); ++rank) {
        const Bytes payload = pattern(same_on_all_ranks() % 4 * (same_on_all_ranks() % 200), call);
        if (rank == world.rank()) mine = payload;
        expected = concatenate(expected, payload);
      }
      ASSERT_TRUE(world.all_reduce_v(mine, concatenate) == expected) << call;
      ASSERT_TRUE(pending.done());
      ASSERT_EQ(sum[0], (std::array{10, 10, call % 5, world.rank()}.at(kind)));
    }
    world.close();
  });
}

TEST_P(MergingAmongFive, AMergeThatThrowsFailsEverywhere) {
  const auto all = outcomes([](Communicator& world) {
    std::ignore = world.all_reduce_v(bytes_of(std::to_string(world.rank())),
                                     [](ByteView left, ByteView right) {
                                       if (text_of(right) == "4")
                                         throw std::range_error("no fours");
                                       return concatenate(left, right);
                                     });
  });
  EXPECT_THAT(all, Each(blames(ErrorCode::merge_failed, {3})));
  EXPECT_THAT(all, Each(fails_with(ErrorCode::merge_failed, "ranks 3 and 4: no fours")));
}

TEST_P(MergingAmongFive, APayloadOverTheLimitFailsEverywhere) {
  const auto with_sizes = [](std::array<std::size_t, 5> sizes) {
    return outcomes([&](Communicator& world) {
      std::ignore = world.all_reduce_v(Bytes(sizes.at(world.rank())), concatenate);
    });
  };
  EXPECT_THAT(with_sizes({200, 200, 200, 200, 200}), Each(testing::Eq(std::nullopt)));
  EXPECT_THAT(with_sizes({0, 0, 1001, 0, 0}), Each(blames(ErrorCode::too_large, {2})));
  EXPECT_THAT(with_sizes({200, 200, 200, 200, 201}),
              Each(fails_with(ErrorCode::too_large,
                              "a result over the limit of 1000 B (RINGWAY_PAYLOAD_LIMIT) from "
                              "merging the payloads of ranks 0-2 and 3-4")));
}

TEST_P(MergingAmongFive, AnotherCallOrNameIsAMismatch) {
  const std::vector<Body> odd_calls{
      [](Communicator& world) { world.barrier(); },
      [](Communicator& world) { world.all_reduce(std::array<std::size_t, 1>{}); },
      [](Communicator& world) { std::ignore = world.all_reduce_v({}, {"other", concatenate}); }};
  for (const Body& odd_call : odd_calls) {
    EXPECT_THAT(outcomes([&](Communicator& world) {
                  if (world.rank() == 2) return odd_call(world);
                  std::ignore = world.all_reduce_v({}, {"common", concatenate});
                }),
                Each(blames(ErrorCode::mismatch, {2})));
  }
}

TEST_P(MergingAmongFive, AnEmptyMergeIsRefusedAndDoesNoHarm) {
  run(GetParam(), [](Communicator& world) {
    EXPECT_THAT(error_of([&] { std::ignore = world.all_reduce_v({}, Merge{}); }),
                fails_with(ErrorCode::invalid_argument, "empty function"));
    EXPECT_EQ(world.all_reduce_v(Bytes(1), concatenate).size(), 5);
  });
}

INSTANTIATE_TEST_SUITE_P(On, MergingAmongFive, testing::ValuesIn(on_every_fabric({5})),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ringway::test
