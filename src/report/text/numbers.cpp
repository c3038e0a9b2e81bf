#include "report/text/numbers.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

namespace ringway::report {

std::string format_amount(double bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1023.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", rounded(bytes), kUnits.at(unit));
}

std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

double rounded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace ringway::report
