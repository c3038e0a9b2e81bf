#include "cli/progress.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "os/files.hpp"

namespace ringway::cli {

using namespace std::chrono_literals;

Progress::~Progress() {
  if (holds_line_) std::fputs("\r\x1b[K", stderr);
}

void Progress::update(std::size_t rows, std::optional<double> share) {
  if (Clock::now() < next_) return;
  holds_line_ = os::stderr_is_terminal();
  next_ = Clock::now() + (holds_line_ ? 200ms : 5s);
  fmt::print(stderr, "ringway: read {} rows{}{}", rows,
             share ? fmt::format(" ({:.0f}%)", 100 * *share) : "", holds_line_ ? '\r' : '\n');
}

}  // namespace ringway::cli
