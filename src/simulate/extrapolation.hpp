// Shortens the simulation of a long ring or pipeline.
//
// The repeated steps of a ring are all alike, and so are the slices of a pipeline. So two short
// runs are simulated, one with twice as many repetitions as the other, and their difference gives
// the time that the remaining repetitions add. Before that, the slices of a large operation
// whose ranks move in lockstep are merged into fewer and larger ones.
#pragma once

#include "simulate/event_loop.hpp"
#include "simulate/options.hpp"

namespace ringway::simulate {

/// Simulates everything if the options allow the work. Otherwise it doubles the number of simulated
/// repetitions up to that limit, and extrapolates from the last two runs. The graph is left
/// with the merged slices.
RunRecord run_or_extrapolate(TransferGraph& graph, const SimulationOptions& options);

}  // namespace ringway::simulate
