// Proves that a schedule is correct, by running it on symbols.
#pragma once

#include <string>

#include "schedule/schedule.hpp"

namespace ringway::schedule {

struct Verification {
  /// This describes the first fault that was found. It is empty if the schedule is correct.
  std::string fault;
  /// This is set if every reduction follows `left_operands` over the ranks by number.
  bool in_rank_order = false;
};

/// Runs a schedule on symbols: once out of place with one slice, and once in place with many slices
/// in `strands` strands. Links hold as few messages as pipeline.hpp allows. The run proves that:
/// - no participant waits forever;
/// - each output is written once, and has each contribution exactly once;
/// - all ranks get the same expression;
/// - nothing is rounded twice;
/// - the bounds of the shape hold.
Verification verify(const Schedule& schedule, int strands = 1);

}  // namespace ringway::schedule
