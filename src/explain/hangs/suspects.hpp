// Puts the faults of a hung job into words.
#pragma once

#include <string>

#include "explain/finding.hpp"
#include "explain/hangs/faults.hpp"

namespace ringway::explain::hangs {

/// Returns a phrase such as "all_reduce 42 of 1024 Float" or "recv from rank 3".
std::string call_text(const Call& call);
/// Returns a phrase such as "group 7 (tp)".
std::string group_text(const Group& group);

Suspect suspect_of(const Job& job, const Fault& fault);
/// Says which ranks are in which call.
std::string sides_text(const Job& job, const Fault& fault);
/// Gives the source lines of the ranks at fault and of the ranks that wait, as far as they are
/// known.
std::string sources_text(const Job& job, const Fault& fault);
/// Follows the longest chain of waits that ends at the fault.
std::string chain_text(const Job& job, const WaitGraph& graph, const Fault& fault);

}  // namespace ringway::explain::hangs
