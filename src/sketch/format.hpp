// The bytes of a sketch, and of cuts on their way to the ranks.
#pragma once

#include <ringway/merge.hpp>

#include "sketch/cuts.hpp"
#include "sketch/levels.hpp"

namespace ringway::sketch {

class SketchWriter {
 public:
  /// `expected_bytes` saves copies as it grows.
  SketchWriter(std::size_t columns, std::size_t bins, std::size_t expected_bytes = 0);
  void add(const Levels& column);
  Bytes finish() &&;

 private:
  Bytes bytes_;
};

/// Throws on damage. Whatever it returns is a valid summary, and no larger than its bytes.
class SketchReader {
 public:
  explicit SketchReader(ByteView bytes);

  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  /// Call it once for each column.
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
