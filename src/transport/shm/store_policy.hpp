// Chooses between ordinary and streaming stores for refilling a slot that other cores have read.
//
// An ordinary store must first recall the cache line from its readers. That is quick between cores
// with a common last-level cache, and several times slower than streaming through memory between
// cores without one. Schedulers and hypervisors move ranks at any time, so the policy times both
// kinds of store at the end of each period of fills, and uses the faster kind for the next period.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "base/units.hpp"

namespace ringway::transport {

class StorePolicy {
 public:
  /// A shorter fill is too quick to be timed well. It uses ordinary stores and is not recorded.
  static constexpr std::size_t kMinBytes = 32 * kKiB;

  /// Returns whether the next fill should use streaming stores.
  [[nodiscard]] bool streams() const { return streams_ != tries_other_kind(); }
  /// Returns whether the caller should time the next fill.
  [[nodiscard]] bool is_timed() const {
    return fill_ >= kFirstTimed && (!tries_other_kind() || has_warmed_up());
  }

  /// The caller records every fill. `took` is used only if the fill was to be timed.
  void record(std::size_t bytes, Duration took) {
    if (is_timed()) {
      double& best = best_[streams() ? 1 : 0];
      best = std::min(best, static_cast<double>(took.count()) / static_cast<double>(bytes));
    }
    if (++fill_ < kPeriod) return;
    streams_ = kMargin * best_[1] < best_[0];
    best_ = kUntimed;
    fill_ = 0;
  }

 private:
  // A period ends with timed fills of the present kind, then untimed fills of the other kind, which
  // move the slots' cache lines to where that kind leaves them, and then timed fills of that kind.
  static constexpr unsigned kPeriod = 512;
  static constexpr unsigned kTimedFills = 4;
  static constexpr unsigned kWarmUpFills = 8;
  static constexpr unsigned kFirstTimed = kPeriod - (2 * kTimedFills) - kWarmUpFills;
  /// The first period is short, so that a short job gets the right kind too.
  static constexpr unsigned kFillsBeforeFirstTrial = 16;
  /// Streaming must win by this factor, because it also slows the readers and uses memory
  /// bandwidth.
  static constexpr double kMargin = 1.4;
  static constexpr std::array kUntimed{std::numeric_limits<double>::infinity(),
                                       std::numeric_limits<double>::infinity()};

  [[nodiscard]] bool tries_other_kind() const { return fill_ >= kFirstTimed + kTimedFills; }
  [[nodiscard]] bool has_warmed_up() const { return fill_ >= kPeriod - kTimedFills; }

  bool streams_ = false;
  unsigned fill_ = kFirstTimed - kFillsBeforeFirstTrial;
  std::array<double, 2> best_ = kUntimed;  // These are the times per byte: ordinary, and streaming.
};

}  // namespace ringway::transport
