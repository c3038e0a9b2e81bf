// Picking facts out of a log's lines.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace ringway::explain {

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// From `low` up to but not `high`. A NaN is not.
inline bool is_within(double value, double low, double high) {
  return value >= low && value < high;
}

/// What follows the first `mark`; empty if there is none.
inline std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? "" : trimmed(text.substr(at + mark.size()));
}

inline std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_of(" \t,;\""));
}

/// The whole number that follows `mark`.
inline std::optional<int> number_after(std::string_view text, std::string_view mark) {
  const std::string_view rest = after(text, mark);
  int value = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  return error == std::errc{} && value >= 0 ? std::optional(value) : std::nullopt;
}

/// A line of the input, fit to be shown.
inline std::string excerpt(std::string_view line) {
  constexpr std::size_t kLongest = 240;
  std::string words;
  for (const std::string& word : split(line.substr(0, 4 * kLongest), " \t\r"))
    words.append(words.empty() ? "" : " ").append(word);
  return printable(shortened(words, kLongest), kLongest + 3);
}

}  // namespace ringway::explain
