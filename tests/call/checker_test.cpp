// Tests that remembering a call never changes the result of checking the next one.
#include "call/checker.hpp"

#include <array>
#include <random>
#include <string>
#include <tuple>
#include <variant>

#include <gtest/gtest.h>

#include <ringway/error.hpp>

namespace ringway::call {
namespace {

constexpr int kRanks = 2;

/// Returns all that `check` finds out, or its error message.
template <class Check>
auto outcome_of(const Check& check) {
  Signature signature;
  Buffers buffers;
  const auto found = [&] {
    return std::tuple{signature.words(),       buffers.input,    buffers.output,
                      buffers.move_input_from, buffers.in_place, buffers.move_output_to,
                      buffers.custom};
  };
  using Outcome = std::variant<decltype(found()), std::string>;
  try {
    check(signature, buffers);
    return Outcome(found());
  } catch (const Error& error) {
    return Outcome(error.what());
  }
}

void change_one_argument(Call& call, std::mt19937& random) {
  static std::array<std::byte, 32> memory{};
  const auto one_of = [&](auto... values) {
    return std::array{values...}.at(random() % sizeof...(values));
  };
  const auto address = [&] { return random() % 8 == 0 ? nullptr : &memory.at(random() % 8 * 4); };
  static constexpr std::array<std::size_t, kRanks> kEven{1, 1};
  static constexpr std::array<std::size_t, kRanks> kUneven{2, 0};
  static const CustomOp kCustom{.element_bytes = 1, .combine = [](auto...) {}};
  const auto field = random() % 14;
  if (field < 3) call.in.data = address();
  if (field >= 3 && field < 6) call.out.data = address();
  if (field == 6) call.in.count = one_of(0, 1, 2);
  if (field == 7) call.out.count = one_of(0, 1, 2);
  if (field == 8) call.in.type = one_of(DataType::float32, DataType::int32);
  if (field == 9) call.out.type = one_of(DataType::float32, DataType::int32);
  if (field == 10) call.op = one_of(Op::sum, Op::bit_or);
  if (field == 11) call.root = one_of(0, 1, kRanks);
  if (field == 12) call.tag = one_of(0, 1);
  if (field != 13) return;
  call.custom = call.collective == Collective::all_reduce && random() % 2 == 0 ? &kCustom : nullptr;
  const bool is_uneven = has_blocks(call.collective) && random() % 2 == 0;
  call.purpose = is_uneven ? Purpose::uneven : one_of(Purpose::plain, Purpose::split);
  call.in_counts = call.out_counts =
      is_uneven ? Counts(random() % 2 == 0 ? kEven : kUneven) : Counts();
}

TEST(Checker, AgreesWithTheWholeCheckWhicheverArgumentChanges) {
  std::mt19937 random(1);
  for (int index = 0; index < kCollectives * kRanks; ++index) {
    const int rank = index % kRanks;
    Checker checker(rank, kRanks);
    Call call{.collective = static_cast<Collective>(index / kRanks)};
    int accepted = 0;
    for (int step = 0; step < 5000; ++step) {
      change_one_argument(call, random);
      const auto expected = outcome_of([&](Signature& signature, Buffers& buffers) {
        check_call(call, rank, kRanks, signature, buffers);
      });
      ASSERT_TRUE(expected == outcome_of([&](Signature& signature, Buffers& buffers) {
                    checker.check(call, signature, buffers);
                  }))
          << "collective " << index / kRanks << ", rank " << rank << ", step " << step;
      accepted += expected.index() == 0 ? 1 : 0;
    }
    EXPECT_GT(accepted, 100);
  }
}

}  // namespace
}  // namespace ringway::call
