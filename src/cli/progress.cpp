#include "cli/progress.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "os/files.hpp"

namespace ringway::cli {

namespace {

constexpr Duration kTerminalUpdateInterval = std::chrono::milliseconds{200};
constexpr Duration kLogUpdateInterval = std::chrono::seconds{5};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::~Progress() {
  if (is_on_terminal_) std::fputs(kEraseLine, stderr);
}

void Progress::update(std::size_t rows, std::optional<double> fraction) {
  if (Clock::now() < next_update_) return;
  is_on_terminal_ = os::stderr_is_terminal();
  next_update_ = Clock::now() + (is_on_terminal_ ? kTerminalUpdateInterval : kLogUpdateInterval);
  fmt::print(stderr, "ringway: read {} rows{}{}", rows,
             fraction ? fmt::format(" ({:.0f}%)", 100 * *fraction) : "",
             is_on_terminal_ ? '\r' : '\n');
}

}  // namespace ringway::cli
