#pragma once

#include <span>
#include <vector>

#include "runtime/executor.hpp"

namespace ringway {

/// Passes the time between two attempts to advance: it spins, then yields, then sleeps and lets the
/// watchdog look. Any progress starts that again.
class Waiter {
 public:
  /// `crowded`: whether spinning would keep a peer off this core.
  Waiter(Links& links, Watchdog& watchdog, bool crowded)
      : links_(links),
        watchdog_(watchdog),
        spins_(crowded ? 0 : kSpins),
        seen_progress_(links.progress()) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { start_again(); }

  /// `stuck` are the runs that could not go on. `eager` is whether the caller has nothing else to
  /// do.
  void pause(std::span<Run* const> stuck, bool eager) {
    if (links_.progress() != seen_progress_) start_again();
    ++polls_;
    rest(stuck, eager);
  }

  void start_again() {
    seen_progress_ = links_.progress();
    polls_ = 0;
    if (stalls_.empty()) return;
    stalls_.clear();
    nap_ = {};
    links_.memory().doorbell().disarm();
  }

 private:
  static constexpr std::size_t kSpins = 128;

  void rest(std::span<Run* const> stuck, bool eager);

  Links& links_;
  Watchdog& watchdog_;
  std::size_t spins_;
  std::size_t seen_progress_;
  std::size_t polls_ = 0;
  Duration nap_{};  // Not zero once the doorbell is armed for it.
  std::vector<Stall> stalls_;
};

}  // namespace ringway
