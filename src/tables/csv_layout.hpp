// Detects the layout of a CSV file from its first records: the separator, the header, and which
// columns hold numbers.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tables/csv_records.hpp"

namespace ringway::tables {

/// Returns the separator that turns the most of `sample` into numbers, in rows of equal width.
char find_separator(std::string_view sample);

struct CsvLayout {
  /// `sample` holds the file's first records. Throws if they have no numeric column.
  explicit CsvLayout(std::span<const CsvRecord> sample);

  /// Returns false for a title, a comment, the header, and any repetition of the header.
  [[nodiscard]] bool is_data(const CsvRecord& record) const;
  /// Returns the column's name from the header, or else a name such as "column 3".
  [[nodiscard]] std::string name(std::size_t column) const;

  std::size_t width = 0;
  std::vector<std::size_t> number_columns;
  std::vector<std::size_t> text_columns;
  std::vector<std::size_t> blank_columns;  ///< These have no name, and are empty in the sample.
  std::vector<std::string> header;
  std::size_t first_data_line = 0;
};

}  // namespace ringway::tables
