// What would make a collective faster, though nothing is broken.
#pragma once

#include <vector>

#include "explain/judgement.hpp"

namespace ringway::explain {

/// Another algorithm, another order of hosts, or less competing traffic.
std::vector<Suspect> find_changes(const Judgement& judgement, const Overrides& given);

}  // namespace ringway::explain
