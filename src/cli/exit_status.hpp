#pragma once

#include <functional>
#include <string_view>

namespace ringway::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

/// One line on standard error.
void complain(std::string_view text) noexcept;

/// What `body` returns, or after complaining the status for what it throws.
int status_of(const std::function<int()>& body) noexcept;

}  // namespace ringway::cli
