// The three ways in which people write down pairs of nodes. Each reads a run of rows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "explain/pairs/cells.hpp"
#include "tables/csv_records.hpp"

namespace ringway::explain {

/// Without the empty columns of a margin.
using PairRows = std::span<const tables::CsvRecord>;

/// A result before its number is read, or else why the row has none.
struct PairEntry {
  std::size_t line;
  std::vector<std::string> hosts;
  std::string value{};
  Unit unit{};  ///< For a value without its own.
  std::string test{};
  std::string measure{};
  std::string fault{};
};

/// With its header, which must be the first of `rows`; 0 if that is none.
std::size_t matrix_height(PairRows rows);
/// `is_aligned` is whether empty cells keep their places, as they do not between blanks.
std::vector<PairEntry> read_matrix(PairRows rows, bool is_aligned);

/// A row for each run. The header may be empty. Nothing if no columns hold pairs and numbers.
std::vector<PairEntry> read_list(std::span<const std::string> header, PairRows rows);

/// Words such as "a <-> b: 49.1 GB/s".
PairEntry read_typed_line(const tables::CsvRecord& words);

}  // namespace ringway::explain
