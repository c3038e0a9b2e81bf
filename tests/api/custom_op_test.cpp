// Tests the reductions with a program's own operation.
#include <numeric>
#include <random>

#include <ringway/ringway.h>

#include "support/job.hpp"

namespace ringway::test {
namespace {

/// The bytes of an element form one number, so a reduction that splits an element is wrong.
CustomOp wide_sum(std::size_t element_bytes) {
  return {element_bytes, [=](void* accumulated, const void* other, std::size_t count) {
            const std::size_t alignment = std::gcd<std::size_t>(element_bytes, 64);
            EXPECT_EQ(reinterpret_cast<std::uintptr_t>(accumulated) % alignment, 0);
            EXPECT_EQ(reinterpret_cast<std::uintptr_t>(other) % alignment, 0);
            auto* sum = static_cast<std::uint8_t*>(accumulated);
            const auto* term = static_cast<const std::uint8_t*>(other);
            for (; count > 0; --count) {
              for (std::size_t carry = 0, left = element_bytes; left > 0; --left, carry >>= 8U) {
                carry += *sum + *term++;
                *sum++ = static_cast<std::uint8_t>(carry);
              }
            }
          }};
}

Bytes random_elements(std::size_t bytes, unsigned seed) {
  Bytes values(bytes);
  std::ranges::generate(values, [random = std::minstd_rand(seed + 1)]() mutable {
    return static_cast<std::byte>(random() >> 8U);
  });
  return values;
}

Bytes sum_of_all_ranks(int ranks, std::size_t element_bytes, std::size_t count) {
  Bytes sum(element_bytes * count);
  for (int rank = 0; rank < ranks; ++rank) {
    const Bytes terms = random_elements(sum.size(), rank);
    for (std::size_t at = 0, carry = 0; at < sum.size(); ++at, carry >>= 8U) {
      if (at % element_bytes == 0) carry = 0;
      carry += std::to_integer<std::size_t>(sum[at]) + std::to_integer<std::size_t>(terms[at]);
      sum[at] = static_cast<std::byte>(carry);
    }
  }
  return sum;
}

void check_custom_calls(Communicator& world, std::size_t element_bytes, std::size_t count) {
  SCOPED_TRACE(testing::Message() << count << " elements of " << element_bytes << " bytes");
  const CustomOp op = wide_sum(element_bytes);
  const Bytes expected = sum_of_all_ranks(world.size(), element_bytes, count);
  const Bytes own = random_elements(expected.size(), world.rank());

  Bytes shifted(own.size() + 1);
  const std::span in_place = std::span(shifted).subspan(1);
  std::ranges::copy(own, in_place.begin());
  world.all_reduce(in_place, in_place, op);
  EXPECT_TRUE(std::ranges::equal(in_place, expected));

  Bytes out(own.size());
  world.reduce(own, out, world.size() - 1, op);
  EXPECT_TRUE(world.rank() != world.size() - 1 || out == expected);

  std::vector<std::size_t> counts(world.size(), count / (2 * world.size()));
  counts.back() += count - std::reduce(counts.begin(), counts.end());
  out.resize(counts[world.rank()] * element_bytes);
  world.reduce_scatter(own, out, counts, op);
  const std::size_t first = counts.front() * world.rank() * element_bytes;
  EXPECT_TRUE(std::ranges::equal(out, std::span(expected).subspan(first, out.size())));
}

class CustomOps : public testing::TestWithParam<Job> {};

TEST_P(CustomOps, KeepElementsOfAnySizeWhole) {
  run(GetParam(), [](Communicator& world) {
    for (const std::size_t element_bytes : {1, 12, 24, 100, 4096}) {
      for (const std::size_t bytes : {0, 90, 5000, 700'000})
        check_custom_calls(world, element_bytes, bytes / element_bytes);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(On, CustomOps, testing::ValuesIn(on_every_fabric({1, 2, 5})),
                         testing::PrintToStringParamName());

TEST(CustomOp, WorksWithEveryAlgorithm) {
  using enum Algorithm;
  for (const Algorithm algorithm :
       {ring, tree, halving_doubling, recursive_doubling, one_shot, two_shot, two_level}) {
    run({.ranks = 6, .fabric = Fabric::mixed, .options = {.algorithm = algorithm}},
        [](Communicator& world) { check_custom_calls(world, 300, 1001); });
  }
}

TEST(CustomOp, FitsIntoTheMessagesOfRanksThatShareCpus) {
  run({.ranks = 6, .options = {.chunk_bytes = 4096}, .cpus = {0, 0, 1, 1, 2, 2}},
      [](Communicator& world) { check_custom_calls(world, 4096, 9); });
}

struct Best {
  double score;
  std::int64_t rank;
};

TEST(CustomOp, IsMadeFromAFunctionOfTwoValues) {
  run({.ranks = 3}, [](Communicator& world) {
    const auto op = CustomOp::of<Best>([](const Best& left, const Best& right) {
      return left.score > right.score ? left : right;
    });
    std::array best{Best{1.0 * world.rank(), world.rank()},
                    Best{-1.0 * world.rank(), world.rank()}};
    world.all_reduce(std::as_bytes(std::span(best)), std::as_writable_bytes(std::span(best)), op);
    EXPECT_EQ(best[0].rank, 2);
    EXPECT_EQ(best[1].rank, 0);
  });
}

TEST(CustomOp, IsRefusedIfItCannotWork) {
  run({.ranks = 2, .options = {.chunk_bytes = 1024}}, [](Communicator& world) {
    Bytes data(8192);
    const auto outcome = [&](const CustomOp& op) {
      return error_of([&] { world.all_reduce(data, data, op); });
    };
    EXPECT_THAT(outcome({8}), fails_with(ErrorCode::invalid_argument, "no function"));
    EXPECT_THAT(outcome(wide_sum(0)), fails_with(ErrorCode::invalid_argument, "from 1 to 4096"));
    EXPECT_THAT(outcome(wide_sum(8192)), fails_with(ErrorCode::invalid_argument, "from 1 to 4096"));
    EXPECT_THAT(outcome(wide_sum(3)), fails_with(ErrorCode::invalid_argument, "whole number"));
    EXPECT_THAT(outcome(wide_sum(4096)), fails_with(ErrorCode::unsupported, "RINGWAY_CHUNK_SIZE"));
    check_custom_calls(world, 12, 1000);
  });
}

TEST(CustomOp, RanksMustAgreeOnTheElementSize) {
  const auto outcomes = outcomes_together({.ranks = 3}, [](Communicator& world) {
    Bytes data(world.rank() == 1 ? 512 : 256);
    world.all_reduce(data, data, wide_sum(data.size()));
  });
  EXPECT_THAT(outcomes, testing::Each(fails_with(ErrorCode::mismatch, "1 elements of 512 bytes")));
}

TEST(CustomOp, AnExceptionFailsAllRanks) {
  const auto outcomes = outcomes_together({.ranks = 3}, [](Communicator& world) {
    Bytes data(1'000'000);
    const auto combine = [&](void* /*accumulated*/, const void* /*other*/, std::size_t /*count*/) {
      if (world.rank() == 1) throw std::runtime_error("bad element");
    };
    world.all_reduce(data, data, {8, combine});
    world.barrier();
  });
  EXPECT_THAT(outcomes,
              testing::Each(testing::AllOf(blames(ErrorCode::system, {1}),
                                           fails_with(ErrorCode::system, "bad element"))));
}

TEST(CustomOp, WorksFromC) {
  const Port port;
  const std::string address = port.address();
  on_threads(2, [&](int rank) {
    ringway_comm* world = nullptr;
    ASSERT_EQ(ringway_comm_connect(rank, 2, address.c_str(), nullptr, &world), 0);
    int status = 0;
    const auto add = [](void* context, void* accumulated, const void* other, size_t count) {
      for (size_t at = 0; at < count; ++at)
        static_cast<short*>(accumulated)[at] +=
            static_cast<const short*>(other)[at];  // NOLINT(*-narrowing-*)
      return *static_cast<int*>(context);
    };
    const ringway_custom_op op{sizeof(short), add, &status};
    std::array<short, 3> data{1, 2, 3};
    const std::array<size_t, 2> counts{1, 2};
    EXPECT_EQ(ringway_all_reduce_custom(world, data.data(), data.data(), 3, &op), 0);
    std::array<short, 3> out{};
    EXPECT_EQ(ringway_reduce_scatter_custom(world, data.data(), out.data(), counts.data(), &op), 0);
    EXPECT_EQ(out, (rank == 0 ? std::array<short, 3>{4, 0, 0} : std::array<short, 3>{8, 12, 0}));
    EXPECT_EQ(
        ringway_reduce_custom(world, data.data(), rank == 1 ? out.data() : nullptr, 3, &op, 1), 0);
    EXPECT_EQ(out[2], rank == 1 ? 12 : 0);
    EXPECT_EQ(ringway_all_reduce_custom(world, data.data(), data.data(), 3, nullptr),
              RINGWAY_INVALID_ARGUMENT);
    status = 7;
    EXPECT_EQ(ringway_all_reduce_custom(world, data.data(), data.data(), 3, &op), RINGWAY_SYSTEM);
    EXPECT_THAT(ringway_last_error(), testing::HasSubstr("it returned 7"));
    ringway_comm_destroy(world);
  });
}

}  // namespace
}  // namespace ringway::test
