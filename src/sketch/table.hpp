// Checks and reads a caller's `Table`, which may have any strides and alignment.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include <ringway/quantiles.hpp>

#include "base/prefetch.hpp"

namespace ringway::sketch {

constexpr bool is_float32_or_64(DataType type) {
  return type == DataType::float32 || type == DataType::float64;
}

void check_width(std::size_t given, std::size_t columns);
/// `what` is a plural, such as "the weights".
void check_view(std::string_view what, ConstView view);
void check_weights(ConstView weights, std::size_t rows);
/// Throws unless `table` is well formed and has this many columns. It reads none of the data.
void check_table(const Table& table, std::size_t columns);
[[noreturn]] void throw_invalid_weight(std::size_t row, double weight);

template <class T>
T load(const void* base, std::ptrdiff_t offset) {
  T value{};
  std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof value);
  return value;
}

/// The weights must be float32 or float64.
inline double weight_at(const Table& table, std::size_t row) {
  const ConstView weights = table.weights;
  if (weights.count == 0) return 1;
  return weights.type == DataType::float32 ? load<float>(weights.data, row * sizeof(float))
                                           : load<double>(weights.data, row * sizeof(double));
}

inline constexpr std::size_t kTileRows = 64;
inline constexpr std::size_t kSquare = 4;

/// Copies a tile of four adjacent columns to `targets`, from the index `first` on. The compiler
/// turns each square of four rows into a few shuffles.
template <class Float>
void transpose_tile(const std::byte* source, std::ptrdiff_t stride,
                    std::span<Float* const, kSquare> targets, std::size_t first) {
  using Four = std::array<Float, kSquare>;
  const std::array<Float*, kSquare> out{targets[0], targets[1], targets[2], targets[3]};
  for (std::size_t row = first; row < first + kTileRows;
       row += kSquare, source += std::ptrdiff_t{kSquare} * stride) {
    std::array<Four, kSquare> square{};
    for (std::ptrdiff_t line = 0; line < std::ssize(square); ++line)
      square[line] = load<Four>(source, line * stride);
    for (std::size_t column = 0; column < kSquare; ++column) {
      const Four values{square[0][column], square[1][column], square[2][column], square[3][column]};
      std::memcpy(out[column] + row, &values, sizeof values);
    }
  }
}

/// Copies `rows` rows of adjacent columns, one column to each of `targets`.
template <class Float>
void copy_columns(const Table& table, std::size_t first_row, std::size_t rows,
                  std::size_t first_column, std::span<Float* const> targets) {
  const std::ptrdiff_t stride = table.row_stride;
  const auto address_of = [&](std::size_t row, std::size_t column) {
    return static_cast<const std::byte*>(table.data) + (static_cast<std::ptrdiff_t>(row) * stride) +
           (static_cast<std::ptrdiff_t>(column) * table.column_stride);
  };
  // A tile's rows stay in the cache from one column to the next.
  const std::size_t tile = stride == sizeof(Float) ? rows : kTileRows;
  const bool is_row_major = table.column_stride == sizeof(Float);
  for (std::size_t done = 0; done < rows; done += tile) {
    const std::size_t count = std::min(tile, rows - done);
    // The processor does not foresee the next tile, because each column goes over the rows again.
    for (std::size_t row = done + tile; row < std::min(done + (2 * tile), rows); ++row) {
      for (const std::size_t column : {first_column, first_column + targets.size() - 1})
        prefetch<Access::read>(address_of(first_row + row, column));
    }
    std::size_t index = 0;
    for (; is_row_major && count == kTileRows && index + kSquare <= targets.size();
         index += kSquare) {
      transpose_tile<Float>(address_of(first_row + done, first_column + index), stride,
                            targets.subspan(index).template first<kSquare>(), done);
    }
    for (; index < targets.size(); ++index) {
      Float* const target = targets[index];
      const std::byte* const source = address_of(first_row + done, first_column + index);
      if (stride == sizeof(Float)) {
        std::memcpy(target, source, count * sizeof(Float));
        continue;
      }
      for (std::size_t row = 0; row < count; ++row) {
        target[done + row] = load<Float>(source, static_cast<std::ptrdiff_t>(row) * stride);
      }
    }
  }
}

}  // namespace ringway::sketch
