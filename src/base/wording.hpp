// Numbers as they appear in the sentences that people read.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace ringway {

/// Returns a count with its noun, such as "1 ring" or "2 rings".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Returns a fraction in whole per cent, such as "67%".
inline std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

/// Returns a number of bytes to at most four digits, such as "1.75 GiB".
inline std::string format_amount(double bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1023.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", std::round(bytes * 1000) / 1000, kUnits.at(unit));
}

}  // namespace ringway
