#pragma once

#include "explain/traces/timeline.hpp"

namespace ringway::explain {

/// Moves all times to one clock. The hosts' clocks are trusted until a message arrives before it
/// was sent; they are then set so that none does, anew every few seconds because they drift.
void align_clocks(Timeline& timeline);

}  // namespace ringway::explain
