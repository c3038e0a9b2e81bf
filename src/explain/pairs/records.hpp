// Splits a text of node pairs into rows of clean cells, for a given separator.
#pragma once

#include <string_view>
#include <vector>

#include "tables/csv_records.hpp"

namespace ringway::explain::pairs {

/// This separator makes each word a cell. A number stays together with its unit.
inline constexpr char kWordSeparator = ' ';
/// This separator stands for two or more blanks, so that a cell may have several words.
inline constexpr char kGapSeparator = '\x1f';

/// Drops colours, Markdown's emphasis, horizontal rules, empty rows, empty cells at the end of a
/// row, and empty columns on the left. Throws if the text is not valid CSV with this separator.
std::vector<tables::CsvRecord> split_into_records(std::string_view text, char separator);

}  // namespace ringway::explain::pairs
