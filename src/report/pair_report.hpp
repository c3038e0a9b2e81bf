#pragma once

#include <vector>

#include "explain/pairs/table.hpp"
#include "report/answer.hpp"

namespace ringway::report {

/// One for each table, the worst first. Only the first has a text, which sums up the others.
std::vector<Answer> answer_pairs(const std::vector<explain::PairTable>& tables);

}  // namespace ringway::report
