// Finds changes that would make a collective faster although nothing is broken: another algorithm,
// another order of the hosts, or less background traffic.
#pragma once

#include <vector>

#include "explain/benchmarks/verdict.hpp"

namespace ringway::explain::benchmarks {

/// Returns the changes with the largest gain first.
std::vector<Suspect> find_improvements(const Measurement& measurement, const Assessment& assessment,
                                       const Overrides& overrides);

}  // namespace ringway::explain::benchmarks
