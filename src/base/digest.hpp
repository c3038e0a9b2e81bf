// A fast 64-bit hash for checksums and cache keys. It detects accidents, not forgery.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/host_device.hpp"

namespace ringway {

/// Adds a word to a digest. The order of the words matters. Stored sketches depend on this
/// function, so it must never change. The multiplier is 2^64 divided by the golden ratio.
RINGWAY_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t digest, std::uint64_t word) {
  const std::uint64_t product = (digest + word + 1) * 0x9E3779B97F4A7C15;
  return product ^ (product >> 32U);
}

constexpr std::uint64_t mix_text(std::uint64_t digest, std::string_view text) {
  for (const unsigned char letter : text) digest = mix(digest, letter);
  return digest;
}

}  // namespace ringway
