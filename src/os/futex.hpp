// Sleeping on a word of memory. Unlike `std::atomic::wait`, this has a timeout and works between
// processes that share the memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/units.hpp"

namespace ringway::os {

/// Sleeps for at most `longest`, provided that `word` still holds `expected`. It may return early.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Duration longest);
/// Wakes one thread that sleeps on `word`.
void futex_wake(std::atomic<std::uint32_t>& word);

}  // namespace ringway::os
