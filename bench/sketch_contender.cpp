// What race_quantiles.py calls, through ctypes.
#include <malloc.h>

#include <algorithm>

#include <ringway/quantiles.hpp>

namespace {

std::size_t allocated_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace

/// Fills `bins` - 1 cuts for each column of a row-major table, and returns the sketch's memory.
/// `weights` may be null.
extern "C" [[gnu::visibility("default")]] std::size_t find_cuts(const float* values,
                                                                std::size_t rows,
                                                                std::size_t columns,
                                                                const float* weights, int bins,
                                                                int threads, double* found) {
  const std::size_t before = allocated_bytes();
  ringway::Sketch sketch(columns, {.bins = bins, .threads = threads});
  sketch.add(ringway::Table::row_major(std::span{values, rows * columns}, columns,
                                       std::span{weights, weights == nullptr ? 0 : rows}));
  const std::size_t memory = allocated_bytes() - before;
  const ringway::Cuts cuts = sketch.cuts();
  for (std::size_t column = 0; column < columns; ++column) {
    std::ranges::copy(cuts.values(column), found + (column * (bins - 1)));
  }
  return memory;
}
