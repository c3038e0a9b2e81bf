// Splits CSV text into records and cells, with libcsv.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ringway::tables {

struct CsvRecord {
  std::size_t line = 0;  ///< The record starts on this line, counted from 1.
  std::vector<std::string> cells;
};

/// The text may be fed in portions of any size. Empty rows are skipped.
class CsvRecords {
 public:
  static constexpr std::size_t kMaxRecordBytes = std::size_t{16} << 20U;

  /// A blank as the separator stands for any run of blanks.
  explicit CsvRecords(char separator);
  CsvRecords(const CsvRecords&) = delete;
  CsvRecords& operator=(const CsvRecords&) = delete;
  ~CsvRecords();

  /// Returns the records that `text` completes. Empty text marks the end.
  std::vector<CsvRecord> feed(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringway::tables
