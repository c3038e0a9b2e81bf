// Writes and reads a sketch's stored format (sketch/layout.hpp), and the cuts that go to the ranks.
#pragma once

#include <ringway/merge.hpp>

#include "sketch/cuts.hpp"
#include "sketch/levels.hpp"

namespace ringway::sketch {

class SketchWriter {
 public:
  /// `expected_bytes` reserves memory, and need not be exact.
  SketchWriter(std::size_t columns, std::size_t bins, std::size_t expected_bytes = 0);
  void add(const Levels& column);
  Bytes finish() &&;

 private:
  Bytes bytes_;
};

/// Validates untrusted bytes, and throws if they are damaged. Each summary that it returns is
/// valid, and is no larger than its part of the input.
class SketchReader {
 public:
  explicit SketchReader(ByteView bytes);

  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  /// Returns the next column. Call this function once for each column.
  Levels next();

 private:
  ByteView rest_;
  std::size_t columns_;
  std::size_t bins_;
  std::size_t columns_read_ = 0;
};

void append_cuts(const ColumnCuts& cuts, Bytes& bytes);
void read_cuts(ByteView bytes, std::vector<ColumnCuts>& columns);

}  // namespace ringway::sketch
