// Puts the times of all ranks on one clock, using only the traced messages.
//
// No message arrives before it is sent. So the fastest message from host A to host B limits how far
// B's clock can be ahead of A's. Clocks drift, so the trace is cut into windows of a few seconds,
// and each window has its own limits. A window keeps the offsets of the previous one, at first all
// zero, unless they violate a limit. In that case it finds new offsets in four steps:
//
// 1. Ranks leave a collective call at about the same moment, which gives a rough guess.
// 2. Where two hosts send to each other, their fastest messages are taken to be equally fast, as in
//    NTP. A ring has no such pairs.
// 3. The offsets are moved as little as possible, until they meet every limit.
// 4. The first time only, each clock is moved to the middle of the range that its limits allow.
#pragma once

#include "explain/traces/timeline.hpp"

namespace ringway::explain::traces {

/// Shifts the times of the calls and messages, and sets the messages' offsets and the clock skew.
void align_clocks(TraceTimeline& timeline);

}  // namespace ringway::explain::traces
