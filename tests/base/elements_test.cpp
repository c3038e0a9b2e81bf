// Tests the conversions between float and the 16-bit float types.
#include "base/elements.hpp"

#include <cmath>

#include <gtest/gtest.h>

namespace ringway {
namespace {

/// Walks all pairs of neighbouring finite values, and looks on both sides of their midpoint.
template <class Half>
void expect_nearest_even(Half (*convert)(float), std::uint16_t infinity) {
  for (std::uint16_t low = 0; low + 1 < infinity; ++low) {
    const auto high = static_cast<std::uint16_t>(low + 1);
    const float below = to_float(Half{low});
    const float middle = below + ((to_float(Half{high}) - below) / 2);
    ASSERT_EQ(convert(below).bits, low);
    ASSERT_EQ(convert(-below).bits, low | 0x8000U);
    ASSERT_EQ(convert(std::nextafter(middle, 0.0F)).bits, low);
    ASSERT_EQ(convert(middle).bits, low % 2 == 0 ? low : high);
    ASSERT_EQ(convert(std::nextafter(middle, INFINITY)).bits, high);
  }
  EXPECT_EQ(convert(INFINITY).bits, infinity);
  EXPECT_TRUE(std::isnan(to_float(convert(NAN))));
}

TEST(Elements, Float16RoundsToNearestEven) {
  expect_nearest_even<Float16>(to_float16, 0x7C00);
  EXPECT_EQ(to_float(Float16{0x3C00}), 1);
  EXPECT_EQ(to_float(Float16{0x0001}), 0x1p-24F);
  EXPECT_EQ(to_float(to_float16(65519)), 65504);
  EXPECT_EQ(to_float(to_float16(65520)), INFINITY);
}

TEST(Elements, BFloat16RoundsToNearestEven) {
  expect_nearest_even<BFloat16>(to_bfloat16, 0x7F80);
  EXPECT_EQ(to_float(BFloat16{0x3F80}), 1);
}

}  // namespace
}  // namespace ringway
