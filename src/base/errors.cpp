#include "base/errors.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace ringway {

struct Error::Details {
  ErrorCode code;
  std::vector<int> ranks;
};

Error::Error(ErrorCode code, const std::string& message, std::vector<int> ranks)
    : std::runtime_error(message) {
  std::ranges::sort(ranks);
  details_ = std::make_shared<const Details>(Details{code, std::move(ranks)});
}

ErrorCode Error::code() const noexcept { return details_->code; }

std::span<const int> Error::ranks() const noexcept { return details_->ranks; }

void throw_errno(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorCode::system, fmt::format("cannot {}: {}", action, cause));
}

void warn(std::string_view text) { std::fputs(fmt::format("ringway: {}\n", text).c_str(), stderr); }

}  // namespace ringway
