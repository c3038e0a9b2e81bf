#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringway {

/// An environment variable's value. An empty one counts as unset.
inline std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// The parts of `text` between any of the `separators`, without the empty ones.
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
