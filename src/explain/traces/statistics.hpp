// Order statistics, which the analysis prefers to means because traces have outliers.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace ringway::explain::traces {

/// Returns the value at `fraction` of the sorted list, with the position rounded down. Returns 0
/// for an empty list.
inline double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto position =
      values.begin() + static_cast<long>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, position);
  return *position;
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }
inline double upper_quartile(std::vector<double> values) {
  return quantile(std::move(values), 0.75);
}

}  // namespace ringway::explain::traces
