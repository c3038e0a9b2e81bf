// Reads a caller's table on the device, and buffers rows until they fill a block.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "gpu/sketch/primitives.hpp"

namespace ringway::gpu {

/// Loads a value at any address. A GPU can load a misaligned value only byte by byte.
template <class Float>
RINGWAY_HOST_DEVICE Float load(const char* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Float) == 0) {
    return *reinterpret_cast<const Float*>(address);
  }
  Float value = 0;
  std::memcpy(&value, address, sizeof value);
  return value;
}

struct Weights {
  const char* data = nullptr;  ///< Null means that each weight is 1.
  bool is_wide = true;

  static Weights of(ConstView view) {
    return {view.count == 0 ? nullptr : static_cast<const char*>(view.data),
            view.type == DataType::float64};
  }

  [[nodiscard]] RINGWAY_HOST_DEVICE double at(std::size_t row) const {
    if (data == nullptr) return 1;
    return is_wide ? load<double>(data + (row * sizeof(double)))
                   : load<float>(data + (row * sizeof(float)));
  }
};

/// A range of a table's rows.
template <class Float>
struct Rows {
  const char* data;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t column_stride;
  Weights weights;
  std::size_t first;
  Index count;
  Index columns;

  static Rows of(const Table& table, std::size_t first, std::size_t count) {
    return {static_cast<const char*>(table.data),
            table.row_stride,
            table.column_stride,
            Weights::of(table.weights),
            first,
            static_cast<Index>(count),
            static_cast<Index>(table.columns)};
  }

  [[nodiscard]] RINGWAY_HOST_DEVICE Float at(Index row, Index column) const {
    return load<Float>(data + (static_cast<std::ptrdiff_t>(first + row) * row_stride) +
                       (column * column_stride));
  }
  [[nodiscard]] RINGWAY_HOST_DEVICE double weight(Index row) const {
    return weights.at(first + row);
  }
};

/// The number of threads in a grid-stride loop, which is enough to fill a GPU.
inline constexpr std::size_t kGridThreads = std::size_t{1} << 16U;

struct WeightTotals {
  double total;
  Counter from_end;  ///< The row count minus the index of the first invalid row, or 0.
};

inline WeightSum sum_row_weights(Queue queue, ConstView view) {
  const Array<WeightTotals> outcomes = zeros<WeightTotals>(queue, 1);
  WeightTotals* const outcome = outcomes.data();
  const Weights weights = Weights::of(view);
  const std::size_t rows = view.count;
  for_each(queue, std::min(rows, kGridThreads), [=] RINGWAY_HOST_DEVICE(Index thread) {
    double sum = 0;
    for (std::size_t row = thread; row < rows; row += kGridThreads) {
      const double weight = weights.at(row);
      const bool is_valid = weight >= 0 && weight < HUGE_VAL;
      if (!is_valid) raise_at(&outcome->from_end, rows - row);
      sum += weight;
    }
    add_at(&outcome->total, sum);
  });
  const auto [total, from_end] = outcomes.fetch();
  return {total, from_end == 0 ? std::nullopt : std::optional{rows - from_end}};
}

/// The rows that do not yet fill a block.
template <class Float>
struct BufferedRows {
  std::size_t count = 0;
  bool is_weighted = false;
  Array<Float> values{};  ///< The values are in row-major order.
  Array<double> weights{};

  [[nodiscard]] Rows<Float> rows(std::size_t columns) const {
    return {reinterpret_cast<const char*>(values.data()),
            static_cast<std::ptrdiff_t>(columns * sizeof(Float)),
            sizeof(Float),
            {is_weighted ? reinterpret_cast<const char*>(weights.data()) : nullptr},
            0,
            static_cast<Index>(count),
            static_cast<Index>(columns)};
  }

  [[nodiscard]] BufferedRows copy(Queue queue) const {
    return {count, is_weighted, {queue, values.size(), values}, {queue, weights.size(), weights}};
  }
};

/// `full` is the number of rows in a full block, which the buffer never exceeds.
template <class Float>
void append(Queue queue, Rows<Float> rows, std::size_t full, BufferedRows<Float>& buffered) {
  const std::size_t before = buffered.count;
  if (buffered.weights.size() < before + rows.count) {
    const std::size_t room = std::clamp(2 * before, before + rows.count, full);
    buffered.values = {queue, room * rows.columns, buffered.values};
    buffered.weights = {queue, room, buffered.weights};
  }
  buffered.count += rows.count;
  buffered.is_weighted = buffered.is_weighted || rows.weights.data != nullptr;
  Float* const values = buffered.values.data() + (before * rows.columns);
  double* const weights = buffered.weights.data() + before;
  for_each(queue, std::size_t{rows.count} * rows.columns, [=] RINGWAY_HOST_DEVICE(Index at) {
    const Index row = at / rows.columns;
    const Index column = at % rows.columns;
    values[at] = rows.at(row, column);
    if (column == 0) weights[row] = rows.weight(row);
  });
}

}  // namespace ringway::gpu
