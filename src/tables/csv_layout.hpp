// Finds the table in the first part of a CSV file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tables/csv_records.hpp"

namespace ringway::tables {

/// The one that makes the most of `sample` into numbers in rows of equal width.
char find_separator(std::string_view sample);

struct CsvLayout {
  /// `sample` is the file's first records. Throws if they hold no column of numbers.
  explicit CsvLayout(std::span<const CsvRecord> sample);

  /// False for a title, a comment, and the header wherever it is repeated.
  [[nodiscard]] bool is_data(const CsvRecord& record) const;
  /// From the header, or else such as "column 3".
  [[nodiscard]] std::string name(std::size_t column) const;

  std::size_t width = 0;
  std::vector<std::size_t> number_columns;
  std::vector<std::size_t> text_columns;
  std::vector<std::size_t> blank_columns;  ///< With no name, and so far nothing in them.
  std::vector<std::string> header;
  std::size_t first_data_line = 0;
};

}  // namespace ringway::tables
