// The conversion of a collective's Python arguments into a call for the library.
#pragma once

#include "binding/array.hpp"
#include "call/call.hpp"

namespace ringway::python {

/// The unchecked arguments of a call. `peer` is the root, or the other rank of a send or receive.
struct Arguments {
  Collective collective;
  nb::handle in, out, op, peer, tag, in_counts, out_counts, stream;
};

/// A call for the library, together with the arrays and counts that the call points to. The
/// constructor and the destructor need the GIL.
class PreparedCall {
 public:
  PreparedCall(const Arguments& given, int rank);

  [[nodiscard]] const call::Call& call() const { return call_; }
  [[nodiscard]] Stream stream() const { return stream_; }
  /// Returns one of the arrays, or null for a barrier. All arrays are on the same device.
  [[nodiscard]] const Array* array() const { return in_ ? &*in_ : out_ ? &*out_ : nullptr; }
  [[nodiscard]] bool is_on_gpu() const { return array() != nullptr && array()->gpu(); }

 private:
  void read_arrays(const Arguments& given, int rank);
  [[nodiscard]] DataType choose_type(const Array& array);
  void read_counts(const Arguments& given, std::size_t scale);

  call::Call call_;
  Stream stream_;
  std::optional<Array> in_;  // This is empty if the call reads no input, or works in place.
  std::optional<Array> out_;
  std::vector<std::size_t> in_counts_;
  std::vector<std::size_t> out_counts_;
};

}  // namespace ringway::python
