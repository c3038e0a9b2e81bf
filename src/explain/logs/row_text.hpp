// The rows of nccl-tests' tables, in every layout that it has had.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "explain/logs/log.hpp"

namespace ringway::explain {

using Words = std::vector<std::string>;

/// Separated by blanks, or as in a spreadsheet or a Markdown table.
Words words_of(std::string_view line);

/// Of a type that a table may name, or 0.
std::size_t element_bytes(std::string_view type);

/// A row as far as it has been read. nccl-tests prints it in three parts, between which other
/// output may come.
struct RowText {
  Row row;
  Words cells;  ///< From the root, if there is one.
  std::string text;

  [[nodiscard]] bool is_complete() const { return cells.size() >= 8; }
  /// Fills in the row's halves. Returns why it cannot, or nothing.
  std::string finish(bool has_cpu_times);
};

/// If the words have a size, a count and a type, after any prefix.
std::optional<RowText> begin_row(const Words& words);
/// By the names in a header, for tables whose columns someone has cut down or moved.
std::optional<Row> row_by_header(const Words& header, const Words& words);

/// The numbers and N/As that end the line.
std::span<const std::string> last_cells(const Words& words);
/// Whether much of the line is numbers, as in a row.
bool resembles_row(const Words& words);

}  // namespace ringway::explain
