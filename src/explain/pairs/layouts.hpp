// Readers for the three layouts in which people write down the results of node pairs: a matrix, a
// list with one row per run, and free text with one line per run.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "explain/pairs/cells.hpp"
#include "tables/csv_records.hpp"

namespace ringway::explain::pairs {

/// Consecutive rows from `split_into_records`. Each has at least one cell.
using RecordSpan = std::span<const tables::CsvRecord>;

/// One result whose value is still text, because the decimal mark is chosen for the whole file.
struct Entry {
  std::size_t line;
  std::vector<std::string> hosts;  ///< A valid entry has two hosts.
  std::string value{};
  CellUnit unit{};  ///< This unit applies if the value has none of its own.
  std::string test{};
  std::string column{};  ///< This is the header above the value.
  std::string error{};   ///< If this is not empty, it says why the row has no result.
};

/// Returns the number of rows, with the header, of the matrix that starts at the first row. Returns
/// 0 if no matrix starts there.
std::size_t matrix_height(RecordSpan rows);
/// `keeps_empty_cells` is false if blanks separate the cells, because empty cells then disappear.
std::vector<Entry> read_matrix(RecordSpan rows, bool keeps_empty_cells);

/// `header` may be empty. Returns no entries unless some columns hold hosts and others numbers.
std::vector<Entry> read_list(std::span<const std::string> header, RecordSpan rows);

/// Reads a line such as "a <-> b: 49.1 GB/s". Each cell of `line` is one word.
Entry read_free_text(const tables::CsvRecord& line);

}  // namespace ringway::explain::pairs
