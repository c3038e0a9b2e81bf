#include "base/units.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

/// A number that is not negative, times its unit.
double parse_quantity(std::string_view what, std::string_view text, Names<double> units,
                      std::string_view expected) {
  const std::string_view word = trimmed(text);
  const char* const end = word.end();
  double number = 0;
  const auto [rest, failure] = std::from_chars(word.begin(), end, number);
  if (failure == std::errc{} && number >= 0 && word.back() != '-') {
    for (const auto& unit : units) {
      if (same_word(unit.name, {rest, end})) return number * unit.value;
    }
  }
  throw_invalid("{} '{}' is not {}", what, text, expected);
}

}  // namespace

std::size_t parse_bytes(std::string_view what, std::string_view text) {
  // clang-format off
  static constexpr auto kUnits = std::to_array<Named<double>>({
      {"", 1}, {"B", 1},
      {"K", 0x1p10}, {"Ki", 0x1p10}, {"KiB", 0x1p10}, {"KB", 1e3},
      {"M", 0x1p20}, {"Mi", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},
      {"G", 0x1p30}, {"Gi", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9},
      {"T", 0x1p40}, {"Ti", 0x1p40}, {"TiB", 0x1p40}, {"TB", 1e12}});
  // clang-format on
  const double bytes = parse_quantity(what, text, kUnits, "a size such as 8, 64K, 1MiB or 2GB");
  if (bytes > 0x1p50) throw_invalid("{} '{}' is over the limit of 1 PiB", what, text);
  return static_cast<std::size_t>(std::round(bytes));
}

Duration parse_duration(std::string_view what, std::string_view text) {
  // clang-format off
  static constexpr auto kUnits = std::to_array<Named<double>>({
      {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"", 1e9}, {"s", 1e9}, {"sec", 1e9},
      {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
  // clang-format on
  const std::chrono::duration<double, std::nano> duration{
      parse_quantity(what, text, kUnits, "a duration such as 500ms, 2s or 10min")};
  if (duration.count() < 1 || duration > std::chrono::years{1}) {
    throw_invalid("{} '{}' must be more than zero and at most a year", what, text);
  }
  return std::chrono::round<Duration>(duration);
}

int parse_integer(std::string_view what, std::string_view text, int lowest, int highest) {
  const std::string_view word = trimmed(text);
  const char* const end = word.end();
  int number = 0;
  const auto [rest, failure] = std::from_chars(word.begin(), end, number);
  if (failure != std::errc{} || rest != end || number < lowest || number > highest) {
    throw_invalid("{} '{}' is not a whole number from {} to {}", what, text, lowest, highest);
  }
  return number;
}

std::string format_bytes(std::size_t bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

std::string format_duration(Duration duration) {
  return fmt::format("{:g} s", std::chrono::duration<double>(duration).count());
}

}  // namespace ringway
