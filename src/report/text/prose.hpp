// Lays out sentences and lists for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/wording.hpp"

namespace ringway::report {

inline constexpr std::size_t kTerminalWidth = 100;

/// Breaks `text` into lines of the terminal's width. The first line starts with `lead`, and the
/// others are indented to match.
std::string wrapped(std::string_view text, std::string_view lead = "");

/// Returns an empty line, a heading and a bulleted list, or nothing if there are no items.
std::string section(std::string_view heading, const std::vector<std::string>& items);

}  // namespace ringway::report
