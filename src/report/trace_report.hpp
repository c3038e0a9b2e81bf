#pragma once

#include <vector>

#include "explain/traces/trace.hpp"
#include "fabric/cluster.hpp"
#include "report/answer.hpp"

namespace ringway::report {

/// One for each communicator, the worst first. Only the first has a text, which sums up the others.
/// `cluster` may be null; it and the traces must outlive the answers.
std::vector<Answer> answer_traces(const explain::Traces& traces, const fabric::Cluster* cluster);

}  // namespace ringway::report
