#include "cli/exit_status.hpp"

#include <cstdio>

#include "base/errors.hpp"

namespace ringway::cli {

void complain(std::string_view text) noexcept {
  std::fprintf(stderr, "ringway: %.*s\n", static_cast<int>(text.size()), text.data());
}

int status_of(const std::function<int()>& body) noexcept {
  try {
    const int status = body();
    if (std::fflush(stdout) != 0) throw_errno("write to standard output");
    return status;
  } catch (const Error& error) {
    complain(error.what());
    return error.code() == ErrorCode::invalid_argument ? kWrongUsage : kFailed;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailed;
  }
}

}  // namespace ringway::cli
