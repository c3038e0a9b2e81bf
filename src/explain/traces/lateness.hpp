// Finds stragglers: ranks that keep the others waiting because of what they do between calls.
//
// The last rank to arrive is not always at fault. It may have left the previous call late because
// of a slow link, or have been in a call of another communicator. So the measure is the gap: the
// time that a rank spent outside all calls since the previous call. A gap is measured on the rank's
// own clock, so clock errors do not affect it.
//
// A rank's delay in one call is its gap minus the median rank's gap, but at most as long as another
// rank had really been waiting. If a few ranks have much more delay than the rest, they are late.
// If the delay is large but moves from rank to rank, the arrival is uneven and no rank is named.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "explain/traces/timeline.hpp"

namespace ringway::explain::traces {

/// Records when each process was in a call of any communicator, on its own clock.
class BusyTimes {
 public:
  explicit BusyTimes(const Input& input);

  /// Returns the time that the rank's process had spent in calls before `time`.
  [[nodiscard]] double seconds_before(const RankTrace& rank, double time) const;

 private:
  struct Process {
    std::vector<Interval> calls;
    std::vector<double> prefix_sums;  // Entry n is the length of the first n intervals.
  };
  std::vector<Process> processes_;
  std::map<const RankTrace*, std::size_t> process_of_;
};

struct Lateness {
  std::vector<int> ranks;  ///< The ranks are sorted. There are none if the arrival is only uneven.
  std::size_t late_calls = 0;
  double median_delay = 0;     ///< The median is over the late calls.
  double exposed_seconds = 0;  ///< The delays add this much to all calls together.
  std::size_t example = 0;     ///< This indexes the timeline's call that has the median delay.
};

/// Returns nothing if the delays are negligible beside `total_seconds`, the time in calls.
std::optional<Lateness> find_lateness(const TraceTimeline& timeline, const BusyTimes& busy_times,
                                      double total_seconds);

}  // namespace ringway::explain::traces
