#include "base/units.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace ringway {
namespace {

// clang-format off
constexpr auto kNanoseconds = std::to_array<Named<double>>({
    {"ns", 1}, {"us", 1e3}, {"usec", 1e3}, {"\xC2\xB5s", 1e3}, {"\xCE\xBCs", 1e3}, {"ms", 1e6},
    {"", 1e9}, {"s", 1e9}, {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
// clang-format on

/// Parses a non-negative number and a unit, and returns their product.
std::optional<double> quantity_in(std::string_view word, Names<double> units) {
  const char* const end = word.end();
  double number = 0;
  const auto [rest, failure] = std::from_chars(word.begin(), end, number);
  if (failure != std::errc{} || !(number >= 0) || word.back() == '-') return std::nullopt;
  for (const auto& unit : units) {
    if (same_word(unit.name, {rest, end})) return number * unit.value;
  }
  return std::nullopt;
}

double parse_quantity(std::string_view what, std::string_view text, Names<double> units,
                      std::string_view expected) {
  const std::optional<double> quantity = quantity_in(trimmed(text), units);
  if (!quantity) throw_invalid("{} '{}' is not {}", what, text, expected);
  return *quantity;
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
  const std::chrono::duration<double, std::nano> duration{
      parse_quantity(what, text, kNanoseconds, "a duration such as 500ms, 2s or 10min")};
  if (duration.count() < 1 || duration > std::chrono::years{1}) {
    throw_invalid("{} '{}' must be more than zero and at most a year", what, text);
  }
  return std::chrono::round<Duration>(duration);
}

double parse_delay(std::string_view what, std::string_view text) {
  const double seconds =
      parse_quantity(what, text, kNanoseconds, "a time such as 500ns, 5us or 2ms") / 1e9;
  if (seconds >= 1 && std::isdigit(static_cast<unsigned char>(trimmed(text).back())) != 0) {
    throw_invalid("{0} '{1}' has no unit; write {1}us, {1}ms or {1}s", what, trimmed(text));
  }
  if (std::chrono::duration<double>(seconds) > std::chrono::days{1})
    throw_invalid("{} '{}' is over the limit of a day", what, text);
  return seconds;
}

double parse_fraction(std::string_view what, std::string_view text) {
  static constexpr auto kUnits = std::to_array<Named<double>>({{"", 1}, {"%", 0.01}});
  const double fraction = quantity_in(trimmed(text), kUnits).value_or(0);
  if (fraction < 1e-6 || fraction > 1)
    throw_invalid("{} '{}' is not a fraction such as 0.95 or 95%", what, text);
  return fraction;
}

double parse_ratio(std::string_view what, std::string_view text) {
  static constexpr auto kUnits = std::to_array<Named<double>>({{"", 1}});
  const auto number = [](std::string_view word) {
    return quantity_in(trimmed(word), kUnits).value_or(0);
  };
  const std::size_t colon = text.find(':');
  const double ratio = number(text.substr(0, colon)) /
                       (colon == std::string_view::npos ? 1 : number(text.substr(colon + 1)));
  if (ratio >= 1e-3 && ratio <= 1e6) return ratio;
  throw_invalid("{} '{}' is not a ratio such as 2 or 3:2", what, text);
}

Rate parse_rate(std::string_view what, std::string_view text) {
  // clang-format off
  static constexpr auto kPrefixes = std::to_array<Named<double>>({
      {"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12},
      {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}});
  // clang-format on
  const std::string_view word = trimmed(text);
  const std::size_t split = std::min(word.find_first_of("bB"), word.size());
  const std::string_view amount = trimmed(word.substr(0, split));
  const std::string_view unit = word.substr(split);
  constexpr std::string_view kExpected = "a rate such as 400Gbit/s or 50GB/s";
  const std::optional<double> number = quantity_in(amount, kPrefixes);
  if (!number || *number < 1e-3 || *number > 1e18)
    throw_invalid("{} '{}' is not {}", what, text, kExpected);

  const auto is_any = [&](std::initializer_list<std::string_view> spellings) {
    return std::ranges::any_of(spellings, [&](auto spelling) { return same_word(spelling, unit); });
  };
  // "b/s" means bits only after a capital prefix, as in "Gb/s". A user who writes "gb/s" may mean
  // either bits or bytes.
  const bool uses_capitals = std::isupper(static_cast<unsigned char>(amount.back())) != 0;
  if (is_any({"bit", "bit/s", "bits/s", "bit/sec"}) || unit == "bps" ||
      (uses_capitals && (unit == "b/s" || unit == "b/sec"))) {
    return Rate::of_bits(*number);
  }
  if (is_any({"byte/s", "bytes/s"}) || unit == "B/s" || unit == "B/sec" || unit == "Bps")
    return Rate::of_bytes(*number);
  if (!is_any({"", "b", "b/s", "b/sec", "bps"}))
    throw_invalid("{} '{}' is not {}", what, text, kExpected);
  const double giga =
      std::isalpha(static_cast<unsigned char>(amount.back())) != 0 ? *number / 1e9 : *number;
  throw_invalid(
      "{} '{}' could mean {:g}Gbit/s ({:g} GB/s) or {:g}GB/s ({:g} Gbit/s); write the one you mean",
      what, text, giga, giga / 8, giga, giga * 8);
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

std::string format_seconds(double seconds) {
  static constexpr std::array kUnits{"s", "ms", "us", "ns"};
  // Both limits keep the rounding to four digits from printing "1e+04 s" or "1000 ms".
  if (seconds >= 9999) return fmt::format("{:.0f} s", seconds);
  std::size_t unit = 0;
  for (; seconds > 0 && seconds < 0.99995 && unit + 1 < kUnits.size(); ++unit) seconds *= 1000;
  return fmt::format("{:.4g} {}", seconds, kUnits.at(unit));
}

std::string format_rate(Rate rate) {
  static constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  double bits = rate.bits_per_second();
  std::size_t prefix = 0;
  for (; bits >= 1000 && prefix + 1 < kPrefixes.size(); ++prefix) bits /= 1000;
  return fmt::format("{:.4g} {}bit/s", bits, kPrefixes.at(prefix));
}

}  // namespace ringway
