// Chooses the boundaries between a column's bins from its summary.
#pragma once

#include <vector>

#include "sketch/summary.hpp"

namespace ringway::sketch {

/// For each cut, the fraction of the weight that lies strictly below it is between `rank_low` and
/// `rank_high`.
struct ColumnCuts {
  std::vector<double> values{};
  std::vector<double> rank_low{};
  std::vector<double> rank_high{};
};

/// Gives each heavy value a bin of its own, and divides the remaining weight evenly among the other
/// bins. A value is *heavy* if it weighs more than a bin.
ColumnCuts choose_cuts(const Summary& summary, std::size_t bins);

}  // namespace ringway::sketch
