// The tree up which payloads of any size are merged.
#pragma once

#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// A reduce to rank 0 in the order of `left_operands`, whose steps each join two adjacent runs of
/// ranks: the rank's own, on the left, and the one that the sender has gathered.
Schedule merge_tree(int ranks);

/// The end of the run of ranks that `rank` has gathered when it sends.
int end_of_subtree(int rank, int ranks);

}  // namespace ringway::schedule
