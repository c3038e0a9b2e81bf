// Numbers as spreadsheets display them.
#pragma once

#include <optional>
#include <string_view>

namespace ringway::tables {

/// Whether a cell is empty, or a usual word for a missing value such as NA.
bool is_missing(std::string_view cell);

/// `decimal_mark` is '.' or ','. Takes groups of thousands, a currency sign, per cent, and brackets
/// for a negative number.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

/// With either mark.
bool is_number(std::string_view cell);

}  // namespace ringway::tables
