// Conversions between Python's plain values and the library's types. A conversion that fails throws
// an invalid-argument error, which calls the argument by the name given in `what`.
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

/// Throws "<what> must be <expected>, not <repr of value>".
[[noreturn]] void throw_invalid_value(std::string_view what, std::string_view expected,
                                      nb::handle value);
/// Returns the type and the message of an exception, such as "ValueError: bad header".
std::string describe(const nb::python_error& error);

template <std::integral Integer>
Integer integer_from(std::string_view what, nb::handle value) {
  Integer number = 0;
  if (PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, number)) return number;
  throw_invalid_value(
      what, std::is_signed_v<Integer> ? "a 32-bit integer" : "a non-negative integer", value);
}

Op op_from(nb::handle value);
std::vector<std::size_t> counts_from(nb::handle value);
/// Accepts a timedelta, a number of seconds, or a string such as "2s".
Duration duration_from(std::string_view what, nb::handle value);
/// Accepts a `cudaStream_t` as an integer. None and 0 mean the legacy default stream.
Stream stream_from(nb::handle value);
nb::bytes to_python(ByteView bytes);

/// `Options` built from keyword arguments. The object owns the strings that its fields point to.
class OwningOptions : public Options {
 public:
  explicit OwningOptions(const nb::dict& given);
  OwningOptions(const OwningOptions&) = delete;
  OwningOptions& operator=(const OwningOptions&) = delete;
  ~OwningOptions() = default;

 private:
  void set(const std::string& name, nb::handle value);

  std::list<std::string> strings_;  // A list never moves its elements, so the pointers stay valid.
};

}  // namespace ringway::python
