// Reads the numbers of a CSV table row by row, in bounded memory.
#pragma once

#include <istream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tables/csv_layout.hpp"

namespace ringway::tables {

/// The reader detects the separator, the header and the decimal mark. If the file is ambiguous, it
/// throws an error with the line number.
class CsvReader {
 public:
  /// `decimal_mark` is '.' or ',', or 0 to detect the mark from the numbers.
  explicit CsvReader(std::istream& text, char decimal_mark = 0);

  [[nodiscard]] std::vector<std::string> number_columns() const;
  /// Text columns are left out of the rows.
  [[nodiscard]] std::vector<std::string> text_columns() const;

  /// Makes later rows hold only these numeric columns, followed by the column `last`.
  void keep(std::span<const std::size_t> columns, std::optional<std::size_t> last);

  /// Fills `row`, with NaN for a missing value. Returns false at the end of the file.
  bool read(std::vector<double>& row);
  /// Returns the line number of the row that was read last.
  [[nodiscard]] std::size_t line() const { return line_; }

 private:
  CsvReader(std::istream& text, char decimal_mark, const std::string& sample);
  bool find_row();
  bool refill();
  void learn_decimal_mark(std::string_view cell);
  double number(const CsvRecord& record, std::size_t column);
  [[nodiscard]] std::vector<std::string> names(std::span<const std::size_t> columns) const;

  std::istream& text_;
  char separator_;
  char decimal_mark_;
  CsvRecords records_;
  std::vector<CsvRecord> batch_;
  CsvLayout layout_;
  std::vector<std::size_t> kept_ = layout_.number_columns;
  std::size_t next_ = 0;
  std::size_t line_ = 0;
  bool at_end_ = false;
  bool has_totals_ = false;
};

}  // namespace ringway::tables
