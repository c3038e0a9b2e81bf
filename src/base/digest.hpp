#pragma once

#include <cstdint>
#include <string_view>

#include "base/anywhere.hpp"

namespace ringway {

/// Adds a word to an order-sensitive digest. It detects accidents, not forgery. Stored
/// sketches depend on it, so it must never change.
RINGWAY_ANYWHERE constexpr std::uint64_t mix(std::uint64_t digest, std::uint64_t word) {
  const std::uint64_t spread = (digest + word + 1) * 0x9E3779B97F4A7C15;
  return spread ^ (spread >> 32U);
}

constexpr std::uint64_t mix_text(std::uint64_t digest, std::string_view text) {
  for (const unsigned char letter : text) digest = mix(digest, letter);
  return digest;
}

}  // namespace ringway
