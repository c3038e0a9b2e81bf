// Parses numbers in the forms in which spreadsheets display them.
#pragma once

#include <optional>
#include <string_view>

namespace ringway::tables {

/// Returns true if a cell is empty, or holds a common word for a missing value, such as NA.
bool is_missing(std::string_view cell);

/// `decimal_mark` is '.' or ','. The cell may have thousands separators, a currency sign, a per
/// cent sign, and brackets for a negative number.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

/// Returns true if the cell is a number with either decimal mark.
bool is_number(std::string_view cell);

}  // namespace ringway::tables
