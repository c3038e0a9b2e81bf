// The tree along which payloads of any size are merged.
#pragma once

#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// Returns a reduce to rank 0 in the order of `left_operands`. Each step joins two adjacent ranges
/// of ranks: on the left the range that this rank has merged, and on the right the sender's.
Schedule merge_tree(int ranks);

/// Returns the end of the range of ranks that `rank` has merged when it sends.
int end_of_subtree(int rank, int ranks);

}  // namespace ringway::schedule
