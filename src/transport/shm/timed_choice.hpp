// Chooses between a usual way and another way to do a repeated job, by timing both.
//
// Which way is faster depends on the processor, and on whether two cores share a cache. Schedulers
// and hypervisors move ranks at any time, so both ways are timed at the end of each period of jobs,
// and the faster one is used for the next period.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "base/units.hpp"

namespace ringway::transport {

/// A period ends with a trial of the usual way, and then one of the other way. A trial begins with
/// untimed jobs, which move the cache lines to where its way leaves them. The order is fixed, so
/// that ranks which do their jobs together try the same way together. If each tried the opposite of
/// its choice, two ranks that had once chosen differently would never time a way that both take.
struct TrialPlan {
  unsigned period;
  unsigned timed;
  unsigned warm_up;
  unsigned before_first;  ///< The first period is short, so that a short program gains too.
  double margin;          ///< The other way must be this many times as fast as the usual one.
};

template <const TrialPlan& kPlan>
class TimedChoice {
 public:
  /// Returns whether the next job should be done in the other way.
  [[nodiscard]] bool is_other() const {
    return job_ < kFirstTrial ? is_other_ : job_ >= kFirstTrial + kTrialJobs;
  }
  /// Returns whether the caller should time the next job.
  [[nodiscard]] bool is_timed() const {
    return job_ >= kFirstTrial && (job_ - kFirstTrial) % kTrialJobs >= kPlan.warm_up;
  }

  /// The caller records every job. `took` is used only if the job was to be timed.
  void record(std::size_t bytes, Duration took) {
    if (is_timed()) {
      double& best = best_[is_other() ? 1 : 0];
      best = std::min(best, static_cast<double>(took.count()) / static_cast<double>(bytes));
    }
    if (++job_ < kPlan.period) return;
    is_other_ = kPlan.margin * best_[1] < best_[0];
    is_other_close_ = best_[1] < kCloseRatio * best_[0];
    best_ = kUntimed;
    job_ = 0;
  }

  /// Takes the other way until the next trials, unless it was clearly slower in the latest ones.
  void favour_other() { is_other_ |= is_other_close_; }

 private:
  static constexpr double kCloseRatio = 1.5;
  static constexpr unsigned kTrialJobs = kPlan.warm_up + kPlan.timed;
  static constexpr unsigned kFirstTrial = kPlan.period - (2 * kTrialJobs);
  static constexpr std::array kUntimed{std::numeric_limits<double>::infinity(),
                                       std::numeric_limits<double>::infinity()};

  bool is_other_ = false;
  bool is_other_close_ = false;
  unsigned job_ = kFirstTrial - kPlan.before_first;
  std::array<double, 2> best_ = kUntimed;  // These are the times per byte: usual, and other.
};

/// The other way to refill a slot is with streaming stores. An ordinary store must first recall the
/// cache line from its readers, which is several times slower between cores without a common cache.
/// The margin is wide, because streaming also slows the readers and uses memory bandwidth.
inline constexpr TrialPlan kStoreTrials{
    .period = 512, .timed = 4, .warm_up = 8, .before_first = 16, .margin = 1.4};
using StoreChoice = TimedChoice<kStoreTrials>;
/// A shorter fill is too quick to be timed well. It uses ordinary stores and is not recorded.
inline constexpr std::size_t kMinTimedFillBytes = 32 * kKiB;

}  // namespace ringway::transport
