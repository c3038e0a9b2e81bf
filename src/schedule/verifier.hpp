#pragma once

#include <string>

#include "schedule/schedule.hpp"

namespace ringway::schedule {

struct Verification {
  /// The first thing found wrong. Empty if the schedule is proven.
  std::string fault;
  /// Whether every reduction is `left_operands` over the ranks by number.
  bool in_rank_order = false;
};

/// Runs a collective's schedule on symbols, in place and not, for one slice and for several, over
/// links that hold `kLinkDepth` messages. It proves that nobody waits for ever; that each output is
/// written once, with each contribution exactly once; that all ranks get the same expression; that
/// nothing is rounded twice; and that the shape's bounds hold.
Verification verify(const Schedule& schedule);

}  // namespace ringway::schedule
