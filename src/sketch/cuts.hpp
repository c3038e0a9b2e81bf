#pragma once

#include <vector>

#include "sketch/summary.hpp"

namespace ringway::sketch {

struct ColumnCuts {
  std::vector<double> values{};
  std::vector<double> rank_low{};
  std::vector<double> rank_high{};
};

/// Gives each heavy value a bin of its own, and shares the other bins evenly among the rest.
ColumnCuts choose_cuts(const Summary& summary, std::size_t bins);

}  // namespace ringway::sketch
