#include "tables/npy_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/errors.hpp"

namespace ringway::tables {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

template <class T>
double load(const std::byte* element, bool is_big_endian) {
  std::array<std::byte, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), element, bytes.size());
  if (is_big_endian) std::ranges::reverse(bytes);
  if constexpr (std::same_as<T, Float16>) {
    return to_float(std::bit_cast<T>(bytes));
  } else {
    return static_cast<double>(std::bit_cast<T>(bytes));
  }
}

/// `code` is NumPy's kind and size of an element, such as "f4".
auto find_loader(std::string_view code) {
  const std::map<std::string_view, double (*)(const std::byte*, bool)> loaders{
      {"f2", load<Float16>},       {"f4", load<float>},         {"f8", load<double>},
      {"i1", load<std::int8_t>},   {"i2", load<std::int16_t>},  {"i4", load<std::int32_t>},
      {"i8", load<std::int64_t>},  {"u1", load<std::uint8_t>},  {"u2", load<std::uint16_t>},
      {"u4", load<std::uint32_t>}, {"u8", load<std::uint64_t>}, {"b1", load<std::uint8_t>}};
  const auto found = loaders.find(code);
  return found == loaders.end() ? nullptr : found->second;
}

/// Removes the header from `file` and returns it. The header is a Python dictionary, and is
/// returned without blanks or quotes.
std::string take_header(std::string_view& file) {
  if (!file.starts_with(kMagic) || file.size() < kMagic.size() + 6) {
    throw_invalid("the file is not a .npy file");
  }
  const int version = static_cast<unsigned char>(file[kMagic.size()]);
  if (version < 1 || version > 3)
    throw_invalid("version {} of the .npy format is unknown", version);
  file.remove_prefix(kMagic.size() + 2);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  if (length > file.size() - length_bytes) throw_invalid("the file ends within its header");
  std::string header(file.substr(length_bytes, length));
  file.remove_prefix(length_bytes + length);
  std::erase_if(header, [](char letter) { return std::strchr(" \t\r\n'\"", letter) != nullptr; });
  return header;
}

/// Returns the text between `key` and the first of the characters in `ends`.
std::string_view field(std::string_view header, std::string_view key, std::string_view ends) {
  const std::size_t start = header.find(key);
  if (start == std::string_view::npos) throw_invalid("the header lacks '{}'", key);
  header.remove_prefix(start + key.size());
  return header.substr(0, header.find_first_of(ends));
}

std::vector<std::size_t> parse_shape(std::string_view text) {
  std::vector<std::size_t> shape;
  for (const char* next = text.begin(); next != text.end();) {
    const auto [after, error] = std::from_chars(next, text.end(), shape.emplace_back());
    if (error != std::errc{}) throw_invalid("the header has no valid shape");
    // Python 2 wrote an L after a long number.
    next = std::find_if(after, text.end(), [](char sign) { return sign != ',' && sign != 'L'; });
  }
  return shape;
}

}  // namespace

bool NpyFile::is_start_of(std::istream& file) {
  return file.peek() == static_cast<unsigned char>(kMagic.front());
}

NpyFile::NpyFile(const std::string& path) {
  std::error_code absent;
  if (std::filesystem::exists(path, absent) && !std::filesystem::is_regular_file(path, absent)) {
    throw_invalid("a .npy file is mapped, so it must be a regular file and not a pipe");
  }
  mapping_ = std::make_shared<const os::MappedFile>(path);
  std::string_view rest = mapping_->contents();
  const std::size_t size = rest.size();
  if (size == 0) throw_invalid("the file is empty");

  const std::string header = take_header(rest);
  const std::string_view type = field(header, "descr:", ",}");
  if (type.starts_with('['))
    throw_invalid("the array has named fields; save a plain array of numbers");
  load_ = type.empty() ? nullptr : find_loader(type.substr(1));
  if (load_ == nullptr) throw_invalid("the array's elements ('{:.20}') are not real numbers", type);
  is_big_endian_ = type.front() == '>';
  has_native_floats_ = type == "<f4" || type == "<f8";

  const std::vector<std::size_t> shape = parse_shape(field(header, "shape:(", ")"));
  if (shape.empty() || shape.size() > 2) {
    throw_invalid("the array has {} dimensions, but a table has one or two", shape.size());
  }
  const std::size_t rows = shape.front();
  const std::size_t columns = shape.size() == 1 ? 1 : shape.back();
  const std::size_t element = type.back() - '0';
  if (columns == 0) throw_invalid("the array has no columns");
  if (rows > rest.size() / element / columns) {
    throw_invalid("the file is truncated: {} rows of {} columns need more than its {} bytes", rows,
                  columns, size);
  }
  if (rest.substr(rows * columns * element).starts_with(kMagic)) {
    throw_invalid("the file holds several arrays, one after another; join them into one");
  }
  const bool by_column = field(header, "fortran_order:", ",}") == "True";
  layout_ = {.data = rest.data(),
             .type = element == sizeof(float) ? DataType::float32 : DataType::float64,
             .rows = rows,
             .columns = columns,
             .row_stride = static_cast<std::ptrdiff_t>(by_column ? element : element * columns),
             .column_stride = static_cast<std::ptrdiff_t>(by_column ? element * rows : element)};
}

const std::byte* NpyFile::address_of(std::size_t row, std::size_t column) const {
  return static_cast<const std::byte*>(layout_.data) + (row * layout_.row_stride) +
         (column * layout_.column_stride);
}

Table NpyFile::slice(std::size_t first_row, std::size_t rows, std::span<const std::size_t> columns,
                     std::vector<double>& spare) const {
  if (has_native_floats_ && columns.back() - columns.front() + 1 == columns.size()) {
    Table table = layout_;
    table.data = address_of(first_row, columns.front());
    table.rows = rows;
    table.columns = columns.size();
    return table;
  }
  spare.clear();
  for (std::size_t row = first_row; row < first_row + rows; ++row) {
    for (const std::size_t column : columns) spare.push_back(at(row, column));
  }
  return {.data = spare.data(),
          .type = DataType::float64,
          .rows = rows,
          .columns = columns.size(),
          .row_stride = static_cast<std::ptrdiff_t>(sizeof(double) * columns.size()),
          .column_stride = sizeof(double)};
}

}  // namespace ringway::tables
