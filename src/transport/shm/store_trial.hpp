#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "base/units.hpp"

namespace ringway::transport {

/// Finds out how to refill slots that other cores have read. Ordinary stores must first recall each
/// line, which is quick within one last-level cache. Between two it is several times slower than
/// streaming through memory. Schedulers and hypervisors move ranks, so both ways are timed now and
/// then.
class StoreTrial {
 public:
  /// Shorter fills say too little, and keep to ordinary stores.
  static constexpr std::size_t kMinBytes = 32 * kKiB;

  /// About the next fill.
  [[nodiscard]] bool streams() const { return streams_ != is_trying(); }
  [[nodiscard]] bool is_timed() const { return fill_ >= kTimed && (!is_trying() || is_settled()); }

  /// After each fill. `took` matters only if it was to be timed.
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
  // A period ends with four timed fills, eight the other way to change where the slots' lines
  // are, and four more timed ones.
  static constexpr unsigned kPeriod = 512;
  static constexpr unsigned kTimed = kPeriod - 16;
  /// Streaming also costs the readers something, and takes memory bandwidth.
  static constexpr double kMargin = 1.4;
  static constexpr std::array kUntimed{std::numeric_limits<double>::infinity(),
                                       std::numeric_limits<double>::infinity()};

  [[nodiscard]] bool is_trying() const { return fill_ >= kTimed + 4; }
  [[nodiscard]] bool is_settled() const { return fill_ >= kTimed + 12; }

  bool streams_ = false;
  unsigned fill_ = kTimed - 16;
  std::array<double, 2> best_ = kUntimed;  // Time for a byte: ordinary, and streaming.
};

}  // namespace ringway::transport
