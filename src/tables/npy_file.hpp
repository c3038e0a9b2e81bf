#pragma once

#include <istream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ringway/quantiles.hpp>

#include "os/files.hpp"

namespace ringway::tables {

/// A NumPy array of numbers in one or two dimensions, mapped into memory.
class NpyFile {
 public:
  explicit NpyFile(const std::string& path);
  /// Reads nothing away.
  static bool is_start_of(std::istream& file);

  [[nodiscard]] std::size_t rows() const { return layout_.rows; }
  [[nodiscard]] std::size_t columns() const { return layout_.columns; }

  /// Some rows of some columns. Adjacent columns of native floats stay where they are, and all else
  /// is converted into `spare`.
  Table slice(std::size_t first_row, std::size_t rows, std::span<const std::size_t> columns,
              std::vector<double>& spare) const;
  [[nodiscard]] double at(std::size_t row, std::size_t column) const {
    return load_(address_of(row, column), is_big_endian_);
  }

 private:
  [[nodiscard]] const std::byte* address_of(std::size_t row, std::size_t column) const;

  std::shared_ptr<const os::MappedFile> mapping_;
  Table layout_;  // Its type means nothing unless the elements are native floats.
  bool has_native_floats_ = false;
  bool is_big_endian_ = false;
  double (*load_)(const std::byte* element, bool is_big_endian) = nullptr;
};

}  // namespace ringway::tables
