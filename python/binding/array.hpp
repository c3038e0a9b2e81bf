#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "binding/arguments.hpp"

namespace ringway::python {

/// Holds on to the memory of an object with the buffer protocol or DLPack, and never copies it.
/// Making and destroying it need the GIL.
class Array {
 public:
  /// `name` is the array's in errors. The producer of a GPU's array orders its work before
  /// `stream`.
  Array(const char* name, nb::handle object, Stream stream = stream_from(nb::none()));
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() = default;

  [[nodiscard]] nb::dlpack::dtype element() const { return element_; }
  [[nodiscard]] std::size_t element_bytes() const { return element_.bits / 8U; }
  /// Such as "int16".
  [[nodiscard]] std::string element_name() const;
  /// The library's name for the elements, if it has one.
  [[nodiscard]] std::optional<DataType> type() const;
  /// Nothing for host memory.
  [[nodiscard]] std::optional<int> gpu() const { return gpu_; }

  void require_writable() const;
  /// On that GPU, or with none in host memory.
  void require_place(std::optional<int> gpu) const;
  /// All its bytes as elements of `type`. It must be contiguous.
  [[nodiscard]] View view(DataType type) const;
  /// The same as plain bytes, which must be in host memory.
  [[nodiscard]] ByteView bytes() const;
  /// With any strides. One dimension is one column.
  [[nodiscard]] Table table() const;

 private:
  bool borrow_buffer(nb::handle object);
  void import_tensor(nb::handle object, Stream stream);
  template <class Number>
  void measure(int dimensions, const Number* shape, const Number* strides, std::size_t unit);

  const char* name_;
  Py_buffer buffer_{};
  std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> lease_{nullptr, PyBuffer_Release};
  nb::ndarray<nb::ro> tensor_;

  void* data_ = nullptr;
  nb::dlpack::dtype element_;
  std::optional<int> gpu_;
  std::size_t count_ = 1;
  int dimensions_ = 0;
  std::array<std::size_t, 2> shape_{1, 1};  // Of the first two dimensions.
  std::array<std::ptrdiff_t, 2> strides_{};
  bool is_contiguous_ = true;
  bool is_writable_ = false;
};

}  // namespace ringway::python
