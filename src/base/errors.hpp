#pragma once

#include <string_view>
#include <utility>

#include <fmt/core.h>

#include <ringway/error.hpp>

namespace ringway {

template <class... Args>
[[noreturn, gnu::cold]] void throw_invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "cannot <action>: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action);

}  // namespace ringway
