// Formats and rounds the numbers that reports show.
#pragma once

#include "base/wording.hpp"

namespace ringway::report {

/// Returns 0 if `seconds` is 0.
inline double gigabytes_per_second(double bytes, double seconds) {
  return seconds > 0 ? bytes / seconds / 1e9 : 0;
}

/// Rounds to three decimals, which removes the noise of a `float` that was widened to `double`.
double rounded(double value);

}  // namespace ringway::report
