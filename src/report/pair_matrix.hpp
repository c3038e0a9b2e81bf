// Draws the results of node pairs as a matrix of coloured squares.
#pragma once

#include "explain/pairs/diagnose.hpp"
#include "report/html/markup.hpp"

namespace ringway::report {

/// The nodes of a group stand together. A large table shows the nodes with the most bad pairs.
html::Markup draw_pair_matrix(const explain::pairs::Diagnosis& diagnosis);

}  // namespace ringway::report
