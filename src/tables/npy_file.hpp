// Reads NumPy's .npy files, by mapping them into memory.
#pragma once

#include <istream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ringway/quantiles.hpp>

#include "os/files.hpp"

namespace ringway::tables {

/// The array must hold real numbers, in one or two dimensions.
class NpyFile {
 public:
  explicit NpyFile(const std::string& path);
  /// Returns true if the stream's next byte is the first byte of a .npy file. The byte is not
  /// consumed.
  static bool is_start_of(std::istream& file);

  [[nodiscard]] std::size_t rows() const { return layout_.rows; }
  [[nodiscard]] std::size_t columns() const { return layout_.columns; }

  /// Returns some rows of some columns. Adjacent columns of native floats are not copied. All other
  /// data is converted into `spare`, to which the result then points.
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
