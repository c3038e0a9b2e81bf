// The collective side of `quantiles`.
#pragma once

#include "sketch/table_sketch.hpp"

namespace ringway::sketch {

std::vector<ColumnCuts> cuts_across(Communicator& world, const TableSketch& sketch);

/// In place of `cuts_across`, on a rank that could not make its sketch: the others throw.
void withdraw(Communicator& world);

}  // namespace ringway::sketch
