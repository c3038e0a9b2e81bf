// Moves the partial results of an all-reduce from the scratch area to the output.
#pragma once

#include <span>

#include "schedule/schedule.hpp"

namespace ringway::exec {

/// Rewrites one rank's unrolled `steps`. In place, it changes nothing if a partial result would
/// replace input that a later step or a peer may still read.
///
/// A peer's put cannot replace a partial result too early: the final result depends on it.
void keep_partials_in_output(std::span<schedule::Step> steps, int pieces, bool in_place);

}  // namespace ringway::exec
