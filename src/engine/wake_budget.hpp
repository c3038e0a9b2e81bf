// Decides whether a caller that leaves urgent work behind wakes the progress thread.
//
// Waking the thread is a waste if the caller's next step is to wait, as in most exchanges. A
// *deferral* saves that, but if the caller goes off to compute, the work lies until the thread
// wakes by itself. So deferrals go on only while they have saved more time than they have lost.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/units.hpp"

namespace ringway::engine {

/// After a caller has waited for a message, the progress thread sleeps this long at a time. A
/// caller that soon waits again then has to wake nobody.
inline constexpr Duration kLingerTime = std::chrono::milliseconds{1};

class WakeBudget {
 public:
  /// Returns true if the thread need not be woken. The caller must then make sure of a `settle`.
  bool try_defer(Deadline now) {
    if (balance_ < Duration::zero()) {
      balance_ += kAllowance;
      return false;
    }
    if (!deferred_since_) deferred_since_ = now;
    return true;
  }

  /// Ends the deferral, if there is one, because some thread now attends to the work.
  void settle(Deadline now) {
    if (!deferred_since_) return;
    const Duration delay = std::min(now - *deferred_since_, kLingerTime);
    balance_ = std::min(balance_ + kWakeCost - delay, kMaxBalance);
    deferred_since_.reset();
  }

 private:
  /// A caller loses about this much time to a thread that is woken on its core.
  static constexpr Duration kWakeCost = std::chrono::microseconds{20};
  /// Each waking earns this much for new trials, because a program may change its habits.
  static constexpr Duration kAllowance = std::chrono::microseconds{1};
  /// This covers a caller that is now and then held up by the scheduler.
  static constexpr Duration kMaxBalance = 2 * kLingerTime;

  Duration balance_{};
  std::optional<Deadline> deferred_since_;
};

}  // namespace ringway::engine
