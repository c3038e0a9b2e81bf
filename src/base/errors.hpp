#pragma once

#include <string_view>
#include <utility>

#include <fmt/core.h>

#include <ringway/error.hpp>

namespace ringway {

/// An error with a detail that may quote or measure a payload, and so is kept from a federation's
/// parties.
class Fault : public Error {
 public:
  explicit Fault(const Error& error, const std::string& detail = {})
      : Error(error), detail_(detail) {}

  [[nodiscard]] std::string detail() const { return detail_.what(); }
  [[nodiscard]] std::string full_text() const {
    return detail().empty() ? what() : fmt::format("{}: {}", what(), detail());
  }

 private:
  std::runtime_error detail_;  // A string whose copy cannot throw.
};

template <class... Args>
[[noreturn, gnu::cold]] void throw_invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "cannot <action>: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action);

/// Writes a line to standard error, for what is wrong but stops nothing.
void warn(std::string_view text);

}  // namespace ringway
