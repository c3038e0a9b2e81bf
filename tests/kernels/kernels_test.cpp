// Tests the kernels against a scalar reference, on every instruction set of this processor.
#include "kernels/kernels.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "base/elements.hpp"
#include "base/names.hpp"
#include "kernels/copies.hpp"
#include "support/reference.hpp"

namespace ringway::test {
namespace {

/// Runs each test once for every instruction set that this processor has.
class Kernels : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

/// Returns the results for one, two or three targets, which are misaligned and partly streamed.
std::vector<Bytes> apply(kernels::Kernel kernel, std::span<const Bytes> inputs,
                         kernels::Arguments arguments, std::mt19937_64& random) {
  std::vector<kernels::Arguments::Source> sources;
  for (const Bytes& input : inputs) sources.push_back({input.data(), false});
  const auto skip = static_cast<std::ptrdiff_t>(random() % 2 == 0 ? 16 : random() % 64);
  std::vector results(1 + (random() % 3), Bytes(inputs.front().size() + skip));
  std::vector<kernels::Arguments::Target> targets;
  targets.reserve(results.size());
  for (Bytes& result : results) targets.push_back({result.data() + skip, random() % 2 == 0});
  arguments.sources = sources;
  arguments.targets = targets;
  if (random() % 2 == 0) arguments.ahead = sources.back().data;
  kernel(arguments);
  for (Bytes& result : results) result.erase(result.begin(), result.begin() + skip);
  return results;
}

TEST_P(Kernels, EqualTheSerialReference) {
  std::mt19937_64 random(1);
  for (const DataType type : kDataTypes) {
    for (const Op op : kOps) {
      if (is_bitwise(op) && !is_integer(type)) continue;
      for (const int ranks : {2, 3, 4, 5, 6, 7, 8, 9, 13, 33}) {
        const std::size_t count = random() % (ranks % 3 == 0 ? 20 : 3000);
        std::vector<Bytes> inputs(ranks);
        for (Bytes& input : inputs) input = random_elements(random, type, count, Values::any);
        const Bytes expected = reduce_serially(inputs, type, op);
        const kernels::Arguments arguments{{}, {}, count, false, op == Op::average ? ranks : 1};
        for (const Bytes& result :
             apply(kernels::reduction_kernel(type, op), inputs, arguments, random)) {
          ASSERT_TRUE(result == expected)
              << name_of(op) << " of " << ranks << " x " << count << ' ' << name_of(type);
        }
      }
    }
  }
}

TEST_P(Kernels, ForPairsEqualTheSerialReferenceAlsoInPlace) {
  std::mt19937_64 random(4);
  for (const DataType type : kDataTypes) {
    for (const Op op : kOps) {
      if (op == Op::average || (is_bitwise(op) && !is_integer(type))) continue;
      for (std::size_t count = 0; count < 400; count += 1 + (count / 4)) {
        std::vector<Bytes> inputs(2);
        for (Bytes& input : inputs) input = random_elements(random, type, count, Values::any);
        const Bytes expected = reduce_serially(inputs, type, op);
        Bytes& result = inputs[random() % 2];
        kernels::pair_kernel(type, op)(inputs[0].data(), inputs[1].data(), result.data(), count);
        ASSERT_TRUE(result == expected) << name_of(op) << " of " << count << ' ' << name_of(type);
      }
    }
  }
}

TEST_P(Kernels, CopyAnyLength) {
  std::mt19937_64 random(2);
  for (std::size_t bytes = 1; bytes < 300'000; bytes += 1 + (bytes / 16)) {
    const std::array input{random_elements(random, DataType::uint8, bytes, Values::any)};
    for (const Bytes& result : apply(kernels::copy_kernel(), input, {{}, {}, bytes}, random)) {
      ASSERT_TRUE(result == input.front()) << bytes;
    }
  }
}

TEST_P(Kernels, RefillAnyLengthAndAlignment) {
  std::mt19937_64 random(3);
  for (std::size_t bytes = 1; bytes < 3000; bytes += 1 + (bytes / 32)) {
    const Bytes held = random_elements(random, DataType::uint8, bytes, Values::any);
    const Bytes in = random_elements(random, DataType::uint8, bytes, Values::any);
    const std::size_t out_at = random() % 64;
    const std::size_t also_at = out_at + 3072 + (random() % 2);
    const bool has_also = random() % 4 > 0;
    Bytes slot = held;
    Bytes output(6400);
    Bytes expected = output;
    kernels::refill_kernel()({slot, &output[out_at], in.data(),
                              has_also ? &output[also_at] : nullptr, random() % 2 == 0});
    std::ranges::copy(held, &expected[out_at]);
    if (has_also) std::ranges::copy(in, &expected[also_at]);
    ASSERT_TRUE(output == expected && slot == in) << bytes;
  }
}

TEST(Copies, WriteTheirBytesAndNoOthersAtAnyDistance) {
  std::mt19937_64 random(5);
  constexpr std::size_t kApart = 16 * kKiB;
  const Bytes before = random_elements(random, DataType::uint8, 2 * kApart, Values::any);
  for (const auto copy : {kernels::overwrite, kernels::copy_small}) {
    for (std::size_t bytes = 0; bytes < 10'000; bytes += 1 + (bytes / 64)) {
      const std::size_t from = random() % 64;
      const std::size_t to = kApart + (random() % 64);
      Bytes memory = before;
      Bytes expected = before;
      copy(&memory[to], &memory[from], bytes);
      std::copy_n(&before[from], bytes, &expected[to]);
      ASSERT_TRUE(memory == expected) << bytes << " from " << from << " to " << to;
    }
  }
}

template <class T>
T reduce_pair(T left, T right, Op op) {
  T result{};
  const std::array<kernels::Arguments::Source, 2> sources{
      {{reinterpret_cast<std::byte*>(&left), false},
       {reinterpret_cast<std::byte*>(&right), false}}};
  const kernels::Arguments::Target target{reinterpret_cast<std::byte*>(&result), false};
  kernels::reduction_kernel(data_type_of<T>(),
                            op)({sources, {&target, 1}, 1, false, op == Op::average ? 2 : 1});
  return result;
}

TEST_P(Kernels, TreatEdgeCasesAsDocumented) {
  EXPECT_EQ(reduce_pair<std::int8_t>(127, 1, Op::sum), -128);
  EXPECT_EQ(reduce_pair<std::uint8_t>(200, 100, Op::average), 22);
  EXPECT_EQ(reduce_pair(-3, 0, Op::average), -1);
  EXPECT_TRUE(std::isnan(reduce_pair(NAN, 1.0F, Op::min)));
  EXPECT_TRUE(std::isnan(reduce_pair(1.0F, NAN, Op::max)));
  EXPECT_TRUE(std::signbit(reduce_pair(0.0, -0.0, Op::min)));
  EXPECT_FALSE(std::signbit(reduce_pair(-0.0, 0.0, Op::max)));
  EXPECT_EQ(to_float(reduce_pair(to_bfloat16(256), to_bfloat16(1), Op::sum)), 256);
  EXPECT_EQ(to_float(reduce_pair(to_bfloat16(256), to_bfloat16(3), Op::sum)), 260);
  EXPECT_EQ(to_float(reduce_pair(to_float16(60000), to_float16(60000), Op::average)), 60000);
}

INSTANTIATE_TEST_SUITE_P(On, Kernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

}  // namespace
}  // namespace ringway::test
