#include "tables/number_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <string>

#include "base/names.hpp"

namespace ringway::tables {
namespace {

using Marks = std::span<const std::string_view>;

constexpr auto kBlanks = std::to_array<std::string_view>({" ", "\t", "\u00a0", "\u202f"});
constexpr auto kCurrencies = std::to_array<std::string_view>({"$", "\u20ac", "\u00a3", "\u00a5"});
constexpr auto kMinuses = std::to_array<std::string_view>({"-", "\u2212"});
constexpr auto kApostrophes = std::to_array<std::string_view>({"'", "\u2019"});

bool drop_first(std::string_view& text, Marks marks) {
  const auto mark = std::ranges::find_if(marks, [&](auto m) { return text.starts_with(m); });
  if (mark != marks.end()) text.remove_prefix(mark->size());
  return mark != marks.end();
}

bool drop_last(std::string_view& text, Marks marks) {
  const auto mark = std::ranges::find_if(marks, [&](auto m) { return text.ends_with(m); });
  if (mark != marks.end()) text.remove_suffix(mark->size());
  return mark != marks.end();
}

void drop_around(std::string_view& text, Marks marks) {
  while (drop_first(text, marks) || drop_last(text, marks)) {
  }
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional{value} : std::nullopt;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_grouped(std::string_view text, char decimal_mark) {
  const std::string_view group_mark = decimal_mark == '.' ? "," : ".";
  std::string plain(take_digits(text));
  if (!plain.empty() && plain.size() <= 3 && plain.front() != '0') {
    while (drop_first(text, {&group_mark, 1}) || drop_first(text, kApostrophes) ||
           drop_first(text, kBlanks)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  if (text.find(group_mark) != std::string_view::npos) return std::nullopt;
  plain += text;
  std::ranges::replace(plain, decimal_mark, '.');
  return plain.starts_with('-') ? std::nullopt : parse_plain(plain);
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array kWords{"", "na", "n/a", "#n/a", "nan", "null", "none", "?", ".", "\u2014"};
  return std::ranges::any_of(kWords, [&](const char* word) { return same_word(cell, word); });
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain(cell)) return value;
  }
  drop_around(cell, kBlanks);
  bool negative = cell.starts_with('(') && cell.ends_with(')');
  if (negative) cell = cell.substr(1, cell.size() - 2);
  drop_first(cell, kCurrencies);
  if (cell.starts_with('+')) {
    cell.remove_prefix(1);
  } else if (!negative) {
    negative = drop_first(cell, kMinuses);
  }
  const bool per_cent = cell.ends_with('%');
  if (per_cent) cell.remove_suffix(1);
  drop_around(cell, kCurrencies);
  drop_around(cell, kBlanks);
  const auto value = parse_grouped(cell, decimal_mark);
  if (!value) return std::nullopt;
  return (negative ? -*value : *value) / (per_cent ? 100 : 1);
}

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

}  // namespace ringway::tables
