// This header says how a thread waits for its peers.
#pragma once

#include <memory>

#include "exec/executor.hpp"

namespace ringway::engine {

/// A ring of the doorbell can be missed just after it was armed, so the first sleep is this short.
inline constexpr Duration kFirstSleep = std::chrono::milliseconds{1};
/// The doorbell ends a sleep early. This limit sets how often the watchdog checks the peers.
inline constexpr Duration kLaterSleep = std::chrono::milliseconds{20};

/// Fills the start of a wait, in which the thread first spins and then yields the core.
class Spinner {
 public:
  explicit Spinner(const exec::Load& load)
      : spins_(spins_under(load)), yields_(!load.throttled_here) {}

  /// Returns false, at once, if it is time to sleep. `eager` means that a caller is blocked.
  /// Otherwise the thread spins less and never yields.
  bool pause(bool eager);
  [[nodiscard]] std::size_t yields() const { return polls_ > spins_ ? polls_ - spins_ : 0; }
  /// Does only the spinning of an eager `pause`.
  bool spin() { return polls_ < spins_ && pause(/*eager=*/true); }
  /// Returns true during the start of a wait in which even an oversubscribed rank should keep its
  /// CPU. A leader that yielded would get it back only after all its idle members have had it.
  bool keeps_cpu();
  void reset() {
    polls_ = 0;
    keeps_cpu_until_ = {};
  }

 private:
  static constexpr std::size_t kSpins = 128;
  /// These take about as much CPU time as falling asleep and being woken.
  static constexpr std::size_t kThrottledSpins = 4;

  /// An oversubscribed rank never spins, because that would keep a peer off its core. A throttled
  /// rank would use up the CPU time that its peers need, and would do so by yielding too.
  static std::size_t spins_under(const exec::Load& load) {
    if (load.oversubscribed_here) return 0;
    return load.throttled_here ? kThrottledSpins : kSpins;
  }

  std::size_t spins_;
  bool yields_;
  std::size_t polls_ = 0;
  Deadline yields_since_{};
  Deadline keeps_cpu_until_{};
};

/// Fills the time between two attempts to advance a collective. It first spins, then yields the
/// core, and then sleeps. After each sleep the watchdog checks the peers. Any progress on a link
/// starts this sequence again.
class Backoff {
 public:
  Backoff(exec::Links& links, control::Watchdog& watchdog, const exec::Load& load)
      : links_(links), watchdog_(watchdog), spinner_(load), seen_progress_(links.progress()) {}
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() { reset(); }

  /// `stuck` is the run that could not advance. Throws if the watchdog finds a failure.
  void pause(const exec::Run& stuck, bool eager) {
    if (links_.progress() != seen_progress_) reset();
    const bool leads = stuck.program->leads_by_cpu && !links_.has_same_cpus(stuck.awaited_rank);
    if (leads && eager && spinner_.keeps_cpu()) return;
    const bool awaits_turn = stuck.program->takes_turns && spinner_.yields() >= kYieldsInTurn;
    if (awaits_turn || !spinner_.pause(eager)) sleep(stuck);
  }

 private:
  /// If groups take turns, a rank of the group that has the turn seldom yields more often.
  static constexpr std::size_t kYieldsInTurn = 3;

  void reset() {
    seen_progress_ = links_.progress();
    spinner_.reset();
    if (!stall_) return;
    stall_.reset();
    sleep_ = {};
    links_.shm().doorbell().disarm();
  }
  void sleep(const exec::Run& stuck);

  exec::Links& links_;
  control::Watchdog& watchdog_;
  Spinner spinner_;
  std::size_t seen_progress_;
  Duration sleep_{};  // The length of the next sleep, or zero until the doorbell is armed.
  std::unique_ptr<control::Stall> stall_;
};

}  // namespace ringway::engine
