#include "binding/arguments.hpp"

#include <map>

#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway::python {
namespace {

/// The returned view is valid while `value` is alive.
std::string_view string_from(std::string_view what, nb::handle value) {
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text != nullptr) return {text, static_cast<std::size_t>(size)};
  PyErr_Clear();
  throw_invalid_value(what, "a string", value);
}

}  // namespace

void throw_invalid_value(std::string_view what, std::string_view expected, nb::handle value) {
  throw_invalid("{} must be {}, not {:.80}", what, expected, nb::repr(value).c_str());
}

std::string describe(const nb::python_error& error) {
  return fmt::format("{}: {}", nb::type_name(error.type()).c_str(), nb::str(error.value()).c_str());
}

Op op_from(nb::handle value) {
  const std::string_view text = string_from("op", value);
  // The exact name is tried first, because the lenient parser takes longer than a small collective.
  const Names<Op> names = names_of(Op{});
  const auto exact = std::ranges::find(names, text, &Named<Op>::name);
  return exact == names.end() ? parse_name<Op>("the operation", text) : exact->value;
}

std::vector<std::size_t> counts_from(nb::handle value) {
  if (!nb::isinstance<nb::iterable>(value)) throw_invalid_value("counts", "a sequence", value);
  std::vector<std::size_t> counts;
  for (const nb::handle count : value)
    counts.push_back(integer_from<std::size_t>("a count", count));
  return counts;
}

Duration duration_from(std::string_view what, nb::handle value) {
  using Seconds = std::chrono::duration<double>;
  if (nb::isinstance<nb::str>(value)) return parse_duration(what, string_from(what, value));
  const nb::object number =
      nb::hasattr(value, "total_seconds") ? value.attr("total_seconds")() : nb::borrow(value);
  double seconds = 0;
  if (nb::try_cast(number, seconds) && seconds > 0 && Seconds{seconds} <= std::chrono::years{1}) {
    return std::chrono::ceil<Duration>(Seconds{seconds});
  }
  throw_invalid_value(what, "more than zero seconds and at most a year", value);
}

Stream stream_from(nb::handle value) {
  // CUDA and DLPack both use 1 for the legacy default stream, and DLPack forbids 0.
  constexpr std::uintptr_t kLegacyDefault = 1;
  const auto number = value.is_none() ? 0 : integer_from<std::uintptr_t>("stream", value);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python libraries pass streams as integers.
  return reinterpret_cast<Stream>(std::max(number, kLegacyDefault));
}

nb::bytes to_python(ByteView bytes) { return nb::bytes(bytes.data(), bytes.size()); }

OwningOptions::OwningOptions(const nb::dict& given) {
  for (const auto [name, value] : given) {
    if (!value.is_none()) set(nb::str(name).c_str(), value);
  }
}

void OwningOptions::set(const std::string& name, nb::handle value) {
  const std::map<std::string_view, const char**> string_fields{{"host", &host},
                                                               {"coordinator", &coordinator},
                                                               {"certificate", &certificate},
                                                               {"key", &key},
                                                               {"authority", &authority},
                                                               {"nccl", &nccl},
                                                               {"secret", &secret},
                                                               {"interfaces", &interfaces},
                                                               {"ports", &ports},
                                                               {"cluster", &cluster},
                                                               {"trace", &trace}};
  if (const auto field = string_fields.find(name); field != string_fields.end()) {
    const nb::object string =
        nb::hasattr(value, "__fspath__") ? value.attr("__fspath__")() : nb::borrow(value);
    *field->second = strings_.emplace_back(string_from(name, string)).c_str();
  } else if (name == "timeout" || name == "host_timeout") {
    (name == "timeout" ? timeout : host_timeout) =
        std::chrono::ceil<std::chrono::milliseconds>(duration_from(name, value));
  } else if (name == "chunk_bytes" || name == "payload_limit") {
    (name == "chunk_bytes" ? chunk_bytes : payload_limit) = integer_from<std::size_t>(name, value);
  } else if (name == "connections") {
    connections = integer_from<std::size_t>(name, value);
  } else if (name == "algorithm") {
    algorithm = parse_name<Algorithm>("the algorithm", string_from(name, value));
  } else if (name == "transport") {
    transport = parse_name<Transport>("the transport", string_from(name, value));
  } else if (name == "reproducible") {
    if (!nb::try_cast(value, reproducible)) throw_invalid_value(name, "True or False", value);
  } else {
    throw_invalid("there is no option '{}'; help(ringway.Options) lists the options", name);
  }
}

}  // namespace ringway::python
