#pragma once

#include <span>
#include <vector>

#include "exec/executor.hpp"

namespace ringway::engine {

/// Passes the time between two attempts to advance: it spins, then yields, then sleeps and lets the
/// watchdog look. Any progress starts that again.
class Backoff {
 public:
  /// `oversubscribed`: whether spinning would keep a peer off this core.
  Backoff(exec::Links& links, control::Watchdog& watchdog, bool oversubscribed)
      : links_(links),
        watchdog_(watchdog),
        spins_(oversubscribed ? 0 : kSpins),
        seen_progress_(links.progress()) {}
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() { start_again(); }

  /// `stuck` are the runs that could not go on. `eager` is whether the caller has nothing else to
  /// do.
  void pause(std::span<exec::Run* const> stuck, bool eager) {
    if (links_.progress() != seen_progress_) start_again();
    ++polls_;
    rest(stuck, eager);
  }

  void start_again() {
    seen_progress_ = links_.progress();
    polls_ = 0;
    if (stalls_.empty()) return;
    stalls_.clear();
    sleep_ = {};
    links_.memory().doorbell().disarm();
  }

 private:
  static constexpr std::size_t kSpins = 128;

  void rest(std::span<exec::Run* const> stuck, bool eager);

  exec::Links& links_;
  control::Watchdog& watchdog_;
  std::size_t spins_;
  std::size_t seen_progress_;
  std::size_t polls_ = 0;
  Duration sleep_{};  // Not zero once the doorbell is armed for it.
  std::vector<control::Stall> stalls_;
};

}  // namespace ringway::engine
