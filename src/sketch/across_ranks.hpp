// The collective side of `quantiles`.
#pragma once

#include <functional>

#include "sketch/any_sketch.hpp"

namespace ringway::sketch {

std::vector<ColumnCuts> cuts_across(Communicator& world, const AnySketch& sketch);

/// The cuts of the ranks' tables, each added to the empty sketch that `make` returns. If that fails
/// on one rank, all throw.
Cuts cuts_of_tables(Communicator& world, const Table& table, const std::function<Sketch()>& make);

}  // namespace ringway::sketch
