// The time for which a waiting thread yields its core before it starts to sleep.
#pragma once

#include "base/units.hpp"

namespace ringway::engine {

/// Waking from sleep takes tens of microseconds, which is negligible after a wait this long.
inline constexpr Duration kYieldTime = std::chrono::milliseconds{2};

}  // namespace ringway::engine
