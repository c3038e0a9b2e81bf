// Copies between cores for which `memcpy` would choose the wrong instructions.
//
// The string instruction of x86 is slow to start. But it writes whole cache lines without recalling
// them from other cores, as a vector store must. Older releases of glibc use it for all but short
// copies, and newer ones avoid it on AMD's processors. No function allows its ranges to overlap.
#pragma once

#include <cstddef>
#include <cstring>

#include "base/units.hpp"

namespace ringway::kernels {

/// Up to this size, `memcpy` uses vectors and they are the fastest way.
inline constexpr std::size_t kMaxVectorCopyBytes = 2 * kKiB;

/// Copies to lines that other cores hold, such as a slot that they have read. On a Zen 5 that was
/// twice as fast as with vectors, and five times between cores without a common cache.
void overwrite(std::byte* to, const std::byte* from, std::size_t bytes);

/// Copies a few KiB to lines that no other core holds. Up to twice the above size, it uses vectors.
inline void copy_small(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes > kMaxVectorCopyBytes) [[unlikely]] {
    const std::size_t half = bytes / 2 / kCacheLine * kCacheLine;
    std::memcpy(to, from, half);
    std::memcpy(to + half, from + half, bytes - half);
  } else if (bytes > 0) {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace ringway::kernels
