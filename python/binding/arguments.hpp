// Python's plain values as the library's. Each function throws an error that names `what`.
#pragma once

#include <nanobind/nanobind.h>

#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ringway/ringway.hpp>

#include "base/units.hpp"

namespace ringway::python {

namespace nb = nanobind;

[[noreturn]] void refuse_value(std::string_view what, std::string_view expected, nb::handle value);
/// Such as "ValueError: bad header".
std::string describe(const nb::python_error& error);

template <std::integral Integer>
Integer integer_from(std::string_view what, nb::handle value) {
  Integer number = 0;
  if (PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, number)) return number;
  refuse_value(what, std::is_signed_v<Integer> ? "a 32-bit integer" : "an integer from 0", value);
}

Op op_from(nb::handle value);
std::vector<std::size_t> counts_from(nb::handle value);
/// From a timedelta, seconds, or a text such as "2s".
Duration duration_from(std::string_view what, nb::handle value);
/// From the number of a `cudaStream_t`. None and 0 are the legacy default stream.
Stream stream_from(nb::handle value);
nb::bytes to_python(ByteView bytes);

/// Options from keyword arguments, with the texts that they point to.
class KeptOptions : public Options {
 public:
  explicit KeptOptions(const nb::dict& given);
  KeptOptions(const KeptOptions&) = delete;
  KeptOptions& operator=(const KeptOptions&) = delete;
  ~KeptOptions() = default;

 private:
  void set(const std::string& name, nb::handle value);

  std::list<std::string> texts_;
};

}  // namespace ringway::python
