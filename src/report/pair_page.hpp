#pragma once

#include "explain/pairs/diagnosis.hpp"
#include "report/html/page.hpp"

namespace ringway::report {

/// A square for each pair, with groups together. Of many nodes, those with the most trouble.
void draw_pair_matrix(html::Page& page, const explain::PairDiagnosis& diagnosis);

}  // namespace ringway::report
