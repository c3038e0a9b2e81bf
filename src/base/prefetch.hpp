// Hints that start to move cache lines to this core. The memory need not exist.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.hpp"

namespace ringway {

/// A prefetch for writing also takes the lines out of all other caches.
enum class Access : std::uint8_t { read, write };

template <Access kAccess>
[[gnu::always_inline]] inline void prefetch(const void* data, std::size_t bytes = 1) {
  for (std::size_t at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(data) + at, kAccess == Access::write ? 1 : 0);
    // Without this, GCC finds that a function which only prefetches has no effect, and drops it.
    asm volatile("");
  }
}

}  // namespace ringway
