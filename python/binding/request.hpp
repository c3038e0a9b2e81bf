#pragma once

#include "binding/array.hpp"
#include "call/call.hpp"

namespace ringway::python {

/// A call's arguments as Python gave them.
struct Arguments {
  Collective collective;
  nb::handle in, out, op, peer, tag, in_counts, out_counts, stream;
};

/// A call, with the arrays and counts that it points to. Making and destroying it need the GIL.
class Request {
 public:
  Request(const Arguments& given, int rank);

  [[nodiscard]] const call::Call& call() const { return call_; }
  [[nodiscard]] Stream stream() const { return stream_; }
  /// Any of its arrays, which are all in one place; null for a barrier.
  [[nodiscard]] const Array* array() const { return in_ ? &*in_ : out_ ? &*out_ : nullptr; }
  [[nodiscard]] bool is_on_gpu() const { return array() != nullptr && array()->gpu(); }

 private:
  void take_arrays(const Arguments& given, int rank);
  [[nodiscard]] DataType choose_type(const Array& array);
  void take_counts(const Arguments& given, std::size_t scale);

  call::Call call_;
  Stream stream_;
  std::optional<Array> in_;  // Empty if it is the output.
  std::optional<Array> out_;
  std::vector<std::size_t> in_counts_;
  std::vector<std::size_t> out_counts_;
};

}  // namespace ringway::python
