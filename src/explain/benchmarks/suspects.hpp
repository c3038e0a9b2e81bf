// Chooses and ranks the causes that may make a benchmark slow.
//
// Causes that NCCL's debug output proves come first. A table alone cannot separate the others, so
// they are ranked by how far the result lies outside each cause's typical effect.
#pragma once

#include <vector>

#include "explain/benchmarks/verdict.hpp"

namespace ringway::explain::benchmarks {

/// Returns the faults that NCCL's debug output proves. `hosts` is 0 if only that output can tell.
std::vector<Suspect> proven_suspects(const NcclInfo& info, int hosts = 0);

/// Returns the proven faults. For a slow table, the other possible causes follow, the most likely
/// first.
std::vector<Suspect> find_suspects(const Measurement& measurement, const Assessment& assessment);

/// Returns a list of hosts in Slurm's syntax, cut off so that it fits into a sentence.
std::string short_host_list(const std::vector<std::string>& hosts);

}  // namespace ringway::explain::benchmarks
