#pragma once

#include <cstdint>

namespace ringway {

/// Adds a word to an order-sensitive digest. It detects accidents, not forgery.
constexpr std::uint64_t mix(std::uint64_t digest, std::uint64_t word) {
  const std::uint64_t spread = (digest + word + 1) * 0x9E3779B97F4A7C15;
  return spread ^ (spread >> 32U);
}

}  // namespace ringway
