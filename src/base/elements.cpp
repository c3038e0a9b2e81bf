#include "base/elements.hpp"

#include <bit>
#include <cmath>

namespace ringway {
namespace {

/// Drops the low `bits` bits, rounding to nearest even.
constexpr std::uint32_t round_off(std::uint32_t value, unsigned bits) {
  return (value + (1U << (bits - 1)) - 1 + ((value >> bits) & 1U)) >> bits;
}

/// The difference between the exponent biases of float32 and float16, in float32's exponent field.
constexpr std::uint32_t kBiasDifference = (127U - 15U) << 23U;

}  // namespace

BFloat16 to_bfloat16(float value) noexcept {
  if (std::isnan(value)) return {0x7FC0};
  return {static_cast<std::uint16_t>(round_off(std::bit_cast<std::uint32_t>(value), 16))};
}

float to_float(BFloat16 value) noexcept {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16U);
}

Float16 to_float16(float value) noexcept {
  if (std::isnan(value)) return {0x7E00};
  const float magnitude = std::abs(value);
  std::uint32_t bits = 0x7C00;  // Infinity.
  if (magnitude < 0x1p-14F) {   // The result is subnormal: a multiple of 2^-24.
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < 0x1p16F) {
    bits = round_off(std::bit_cast<std::uint32_t>(magnitude) - kBiasDifference, 13);
  }
  return {static_cast<std::uint16_t>(std::signbit(value) ? bits | 0x8000U : bits)};
}

float to_float(Float16 value) noexcept {
  const std::uint32_t bits = value.bits & 0x7FFFU;
  float magnitude = static_cast<float>(bits) * 0x1p-24F;
  if (bits >= 0x7C00) {
    magnitude = std::bit_cast<float>((bits << 13U) | 0x7F800000U);
  } else if (bits >= 0x0400) {
    magnitude = std::bit_cast<float>((bits << 13U) + kBiasDifference);
  }
  return bits == value.bits ? magnitude : -magnitude;
}

}  // namespace ringway
