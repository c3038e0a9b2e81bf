// Small string helpers, and the reading of environment variables.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringway {

/// An empty variable counts as unset.
inline std::optional<std::string> environment_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

/// Returns the lines of `text` without their line feeds.
inline std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

/// Cuts `text` after `longest` bytes, and then marks the cut with "...".
inline std::string shortened(std::string_view text, std::size_t longest) {
  return std::string(text.substr(0, longest)).append(text.size() > longest ? "..." : "");
}

/// Makes a name from a user's file safe for any terminal, table or page. The name is cut after
/// `longest` bytes, and each byte that is not printable ASCII becomes '?'.
inline std::string printable(std::string_view text, std::size_t longest = 64) {
  std::string clean(text.substr(0, longest));
  std::ranges::replace_if(clean, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return clean;
}

/// Removes a terminal's colour codes, such as ESC[4m. In pasted text the ESC may be missing, or be
/// spelled ^[.
inline std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end =
        text[at] == '[' ? text.find_first_not_of("0123456789;", at + 1) : text.size();
    if (end >= text.size() || text[end] != 'm') {
      plain += text[at];
      continue;
    }
    if (plain.ends_with("^[")) plain.resize(plain.size() - 2);
    if (plain.ends_with('\x1b')) plain.pop_back();
    at = end;
  }
  return plain;
}

/// Replaces the no-break spaces that come with text pasted from a web page or a chat.
inline std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace)) != std::string_view::npos;
       text.remove_prefix(at + kNoBreakSpace.size())) {
    plain.append(text.substr(0, at)).push_back(' ');
  }
  return plain.append(text);
}

/// Removes the code fences and no-break spaces of pasted text. Lines keep their numbers.
inline std::string without_markup(std::string_view text) {
  std::string plain;
  for (const std::string_view line : lines_of(text))
    plain.append(trimmed(line).starts_with("```") ? "" : with_plain_spaces(line)).push_back('\n');
  return plain;
}

/// Returns the non-empty parts of `text` that lie between any of the characters in `separators`.
inline std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t end = 0;;) {
    const std::size_t start = text.find_first_not_of(separators, end);
    if (start == std::string_view::npos) return parts;
    end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
  }
}

}  // namespace ringway
