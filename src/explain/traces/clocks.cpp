#include "explain/traces/clocks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "base/union_find.hpp"
#include "explain/traces/statistics.hpp"

namespace ringway::explain::traces {
namespace {

/// A message may seem to arrive this many seconds before it was sent without causing a correction.
constexpr double kClockTolerance = 200e-6;
/// A free-running clock that is off by 50 parts per million drifts by the tolerance in one window.
constexpr double kWindowSeconds = 4;
/// The iterations stop once no limit is violated by this many seconds.
constexpr double kConverged = 1e-7;
/// The limits can contradict each other, so the iterations may never converge.
constexpr int kMaxIterations = 200;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Each entry says by how many seconds one clock is ahead of the common clock.
using Offsets = std::vector<double>;

/// Clock `to` is at most `transit` seconds ahead of clock `from`. That is how long the fastest
/// message between them seemed to take, by their own readings.
struct ClockLimit {
  int from;
  int to;
  double transit;

  /// Returns the message's true transit time under these offsets. It is negative for a violation.
  [[nodiscard]] double slack(const Offsets& offsets) const {
    return transit - (offsets[to] - offsets[from]);
  }
};

struct Window {
  std::vector<MatchedMessage*> messages;
  std::vector<MatchedCall*> calls;
};

double worst_violation(std::span<const ClockLimit> limits, const Offsets& offsets) {
  double worst = 0;
  for (const ClockLimit& limit : limits) worst = std::max(worst, -limit.slack(offsets));
  return worst;
}

/// This is step 2. A shorter round trip has a smaller error, so the offsets are passed along the
/// minimum spanning forest of the round trips. `limits` must be sorted by their ends.
Offsets offsets_from_round_trips(std::span<const ClockLimit> limits, Offsets offsets) {
  struct RoundTrip {
    int from;
    int to;
    double lead;  // Clock `to` is this far ahead of clock `from`.
  };
  const auto ends = [](const ClockLimit& limit) { return std::pair{limit.from, limit.to}; };
  std::multimap<double, RoundTrip> trips_by_length;
  for (const auto [from, to, transit] : limits) {
    const auto back = std::ranges::lower_bound(limits, std::pair{to, from}, {}, ends);
    if (from < to && back != limits.end() && ends(*back) == std::pair{to, from}) {
      trips_by_length.emplace(transit + back->transit,
                              RoundTrip{from, to, (transit - back->transit) / 2});
    }
  }
  UnionFind trees(offsets.size());
  std::vector<std::vector<std::pair<int, double>>> neighbours(offsets.size());
  for (const auto& [length, trip] : trips_by_length) {
    if (trees.find(trip.from) == trees.find(trip.to)) continue;
    trees.join(trip.from, trip.to);
    neighbours[trip.from].emplace_back(trip.to, trip.lead);
    neighbours[trip.to].emplace_back(trip.from, -trip.lead);
  }
  // The search empties the list of each clock that it visits, which marks that clock as done.
  for (int root = 0; root < std::ssize(offsets); ++root) {
    for (std::vector stack{root}; !stack.empty();) {
      const int clock = stack.back();
      stack.pop_back();
      for (const auto& [other, lead] : std::exchange(neighbours[clock], {})) {
        if (neighbours[other].empty()) continue;
        offsets[other] = offsets[clock] + lead;
        stack.push_back(other);
      }
    }
  }
  return offsets;
}

/// This is step 3. It relaxes the limits as Bellman-Ford does, once by only lowering offsets and
/// once by only raising them. The mean of two solutions is also a solution.
Offsets offsets_within_limits(std::span<const ClockLimit> limits, Offsets lowered) {
  Offsets raised = lowered;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    if (std::max(worst_violation(limits, lowered), worst_violation(limits, raised)) < kConverged)
      break;
    for (const ClockLimit& limit : limits) {
      lowered[limit.to] += std::min(0.0, limit.slack(lowered));
      raised[limit.from] -= std::min(0.0, limit.slack(raised));
    }
  }
  std::ranges::transform(lowered, raised, lowered.begin(),
                         [](double low, double high) { return (low + high) / 2; });
  return lowered;
}

/// This is step 4. It makes each clock's fastest incoming and outgoing messages equally fast.
void centre_offsets(std::span<const ClockLimit> limits, Offsets& offsets) {
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    std::vector<double> fastest_in(offsets.size(), kInfinity);
    std::vector<double> fastest_out = fastest_in;
    for (const ClockLimit& limit : limits) {
      fastest_in[limit.to] = std::min(fastest_in[limit.to], limit.slack(offsets));
      fastest_out[limit.from] = std::min(fastest_out[limit.from], limit.slack(offsets));
    }
    // Half of the difference would equalise the two. A clock moves only half of that, because the
    // clocks at the other ends move too.
    for (std::size_t clock = 0; clock < offsets.size(); ++clock) {
      if (std::max(fastest_in[clock], fastest_out[clock]) < kInfinity)
        offsets[clock] += (fastest_in[clock] - fastest_out[clock]) / 4;
    }
  }
}

class ClockAligner {
 public:
  /// The ranks of a host share a clock. If some message inside a host disproves that, every rank
  /// gets a clock of its own.
  explicit ClockAligner(TraceTimeline& timeline)
      : timeline_(timeline), clock_of_(timeline.host_of) {
    const bool has_clock_per_host =
        std::ranges::none_of(timeline.messages, [&](const MatchedMessage& message) {
          return clock_of_[message.from] == clock_of_[message.to] &&
                 message.arrived_by < message.posted.start - kClockTolerance;
        });
    if (!has_clock_per_host) std::iota(clock_of_.begin(), clock_of_.end(), 0);
    offsets_.resize(has_clock_per_host ? timeline.hosts.size() : clock_of_.size());
  }

  /// Windows must come in the order of time.
  void align(const Window& window) {
    update_offsets(window);
    for (MatchedMessage* message : window.messages) {
      message->sender_offset = offset_of(message->from);
      message->receiver_offset = offset_of(message->to);
      shift(message->posted, message->from);
      shift(message->wait, message->to);
      message->arrived_by -= message->receiver_offset;
    }
    for (MatchedCall* call : window.calls) {
      for (Participant& participant : call->participants) shift(participant.time, participant.rank);
    }
  }

 private:
  [[nodiscard]] double offset_of(int rank) const { return offsets_[clock_of_[rank]]; }

  void shift(Interval& interval, int rank) const {
    interval = {interval.start - offset_of(rank), interval.end - offset_of(rank)};
  }

  void update_offsets(const Window& window) {
    const std::vector<ClockLimit> limits = limits_in(window);
    const double violation = worst_violation(limits, offsets_);
    if (violation <= kClockTolerance) return;
    const Offsets guess = offsets_from_call_ends(window);
    if (worst_violation(limits, guess) < violation) offsets_ = guess;
    offsets_ = offsets_within_limits(limits, offsets_from_round_trips(limits, offsets_));
    // Later in the job a slow link may never be empty, and its queue would pass for a clock error.
    if (timeline_.clock_skew == 0) centre_offsets(limits, offsets_);
    record_skew();
  }

  [[nodiscard]] std::vector<ClockLimit> limits_in(const Window& window) const {
    std::map<std::pair<int, int>, double> fastest;
    for (const MatchedMessage* message : window.messages) {
      const std::pair clocks{clock_of_[message->from], clock_of_[message->to]};
      if (clocks.first == clocks.second) continue;
      double& transit = fastest.try_emplace(clocks, kInfinity).first->second;
      transit = std::min(transit, message->arrived_by - message->posted.start);
    }
    std::vector<ClockLimit> limits;
    limits.reserve(fastest.size());
    for (const auto& [clocks, transit] : fastest)
      limits.push_back({clocks.first, clocks.second, transit});
    return limits;
  }

  /// This is step 1.
  [[nodiscard]] Offsets offsets_from_call_ends(const Window& window) const {
    std::vector<std::vector<double>> samples(offsets_.size());
    for (const MatchedCall* call : window.calls) {
      const Participant& first = call->participants.front();
      for (const Participant& participant : call->participants) {
        samples[clock_of_[participant.rank]].push_back(participant.time.end - first.time.end +
                                                       offset_of(first.rank));
      }
    }
    Offsets guess = offsets_;
    for (std::size_t clock = 0; clock < guess.size(); ++clock) {
      if (!samples[clock].empty()) guess[clock] = median(std::move(samples[clock]));
    }
    return guess;
  }

  /// The median rank's clock becomes the common clock, so that the skew names a host that is wrong.
  void record_skew() {
    std::vector<double> rank_offsets;
    rank_offsets.reserve(timeline_.trace->ranks.size());
    for (const auto& [rank, trace] : timeline_.trace->ranks)
      rank_offsets.push_back(offset_of(rank));
    const double median_offset = median(std::move(rank_offsets));
    for (double& offset : offsets_) offset -= median_offset;
    for (const auto& [rank, trace] : timeline_.trace->ranks) {
      if (std::abs(offset_of(rank)) <= std::abs(timeline_.clock_skew)) continue;
      timeline_.clock_skew = offset_of(rank);
      timeline_.skewed_rank = rank;
    }
  }

  TraceTimeline& timeline_;
  std::vector<int> clock_of_;  // The index is the rank.
  Offsets offsets_;
};

}  // namespace

void align_clocks(TraceTimeline& timeline) {
  // Each rank counts windows from the end of its first call, which is about the same moment for
  // all.
  std::vector<double> first_call_end(timeline.host_of.size());
  for (const auto& [rank, trace] : timeline.trace->ranks)
    first_call_end[rank] = trace.calls.empty() ? 0 : trace.calls.front().time.end;
  std::map<double, Window> windows;
  const auto window_at = [&](int rank, double time) -> Window& {
    return windows[std::floor(std::max(0.0, time - first_call_end[rank]) / kWindowSeconds)];
  };
  for (MatchedMessage& message : timeline.messages)
    window_at(message.from, message.posted.start).messages.push_back(&message);
  for (MatchedCall& call : timeline.calls) {
    const Participant& first = call.participants.front();
    window_at(first.rank, first.time.end).calls.push_back(&call);
  }
  ClockAligner aligner(timeline);
  for (const auto& [index, window] : windows) aligner.align(window);
}

}  // namespace ringway::explain::traces
