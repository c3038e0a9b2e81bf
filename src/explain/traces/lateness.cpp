#include "explain/traces/lateness.hpp"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "explain/finding.hpp"
#include "explain/traces/statistics.hpp"

namespace ringway::explain::traces {
namespace {

/// A rank that is late again and again is named once it costs this fraction of the time in calls.
/// Any other delay is reported only if it is enough to make the verdict slow.
constexpr double kMinRecurringFraction = 0.03;
constexpr double kMinOtherFraction = 1 - kSlowFraction;
/// Lateness in fewer calls than this may be a one-time cost, such as a warm-up.
constexpr std::size_t kMinRecurrences = 3;
/// The operating system's scheduler now and then holds a rank back for about this many seconds.
constexpr double kSchedulerNoise = 0.015;
/// A rank with at least this fraction of the worst rank's delay is late along with it.
constexpr double kLateTogetherFraction = 0.5;
/// The worst rank stands out if it has this many times the delay of the other ranks' upper
/// quartile, and causes this fraction of all the exposed delay.
constexpr double kStragglerContrast = 4;
constexpr double kMinStragglerFraction = 0.5;
/// A call with less than this fraction of the typical delay has only jitter, and is not late.
constexpr double kJitterFraction = 0.25;

struct Delay {
  std::size_t call;
  double seconds;
};
using DelaysByRank = std::map<int, std::vector<Delay>>;

/// Returns, for each participant, how long some rank had been waiting in the call when it arrived.
/// A rank that had already returned by then was not waiting.
std::vector<double> waits_at_arrival(const MatchedCall& call) {
  std::vector<Interval> by_end;
  by_end.reserve(call.participants.size());
  for (const Participant& participant : call.participants) by_end.push_back(participant.time);
  std::ranges::sort(by_end, {}, &Interval::end);
  // Each start becomes the earliest arrival among the ranks that stay at least as long.
  for (std::size_t at = by_end.size() - 1; at > 0; --at)
    by_end[at - 1].start = std::min(by_end[at - 1].start, by_end[at].start);
  std::vector<double> waits;
  waits.reserve(by_end.size());
  for (const Participant& participant : call.participants) {
    const double arrival = participant.time.start;
    waits.push_back(arrival - std::ranges::lower_bound(by_end, arrival, {}, &Interval::end)->start);
  }
  return waits;
}

DelaysByRank find_delays(const TraceTimeline& timeline, const BusyTimes& busy_times) {
  DelaysByRank delays;
  std::map<int, double> previous_idle;
  for (std::size_t index = 0; index < timeline.calls.size(); ++index) {
    const MatchedCall& call = timeline.calls[index];
    if (call.has_failed) continue;
    std::vector<double> gaps;
    for (const Participant& participant : call.participants) {
      const RankTrace& rank = timeline.trace->ranks.at(participant.rank);
      const double arrival = participant.call->time.start;
      const double idle = arrival - busy_times.seconds_before(rank, arrival);
      // A rank's first gap counts from the origin of the common clock.
      const double clock_offset = arrival - participant.time.start;
      double& previous = previous_idle.try_emplace(participant.rank, clock_offset).first->second;
      gaps.push_back(idle - std::exchange(previous, idle));
    }
    // The first gaps depend on the clocks. If those were wrong, later calls are better evidence.
    if (index == 0 && timeline.clock_skew != 0 && timeline.calls.size() > 1) continue;
    const double median_gap = median(gaps);
    const std::vector<double> waits = waits_at_arrival(call);
    for (std::size_t at = 0; at < gaps.size(); ++at) {
      const double seconds = std::min(gaps[at] - median_gap, waits[at]);
      if (seconds > 0) delays[call.participants[at].rank].push_back({index, seconds});
    }
  }
  return delays;
}

/// Ranks that are late in the same call cost only as much as the latest of them.
Lateness combine_delays(const DelaysByRank& delays, std::vector<int> ranks) {
  std::map<std::size_t, double> delay_by_call;
  for (const int rank : ranks) {
    for (const auto [call, seconds] : delays.at(rank))
      delay_by_call[call] = std::max(delay_by_call[call], seconds);
  }
  Lateness lateness{std::move(ranks)};
  double sum_of_squares = 0;
  for (const auto& [call, seconds] : delay_by_call) {
    lateness.exposed_seconds += seconds;
    sum_of_squares += seconds * seconds;
  }
  // This mean weights each delay by its length, so that many tiny delays do not pull it down.
  const double typical_delay = sum_of_squares / lateness.exposed_seconds;
  std::vector<Delay> late;
  for (const auto& [call, seconds] : delay_by_call) {
    if (seconds >= kJitterFraction * typical_delay) late.push_back({call, seconds});
  }
  const auto middle = late.begin() + (std::ssize(late) / 2);
  std::ranges::nth_element(late, middle, {}, &Delay::seconds);
  lateness.late_calls = late.size();
  lateness.median_delay = middle->seconds;
  lateness.example = middle->call;
  return lateness;
}

}  // namespace

BusyTimes::BusyTimes(const Input& input) {
  std::map<std::pair<std::string_view, std::int64_t>, std::size_t> by_host_and_pid;
  for (const auto& [name, communicator] : input.communicators) {
    for (const auto& [rank, trace] : communicator.ranks) {
      std::size_t index = processes_.size();
      if (trace.process)
        index = by_host_and_pid.try_emplace({trace.host, *trace.process}, index).first->second;
      if (index == processes_.size()) processes_.emplace_back();
      process_of_[&trace] = index;
      for (const TracedCall& call : trace.calls) processes_[index].calls.push_back(call.time);
    }
  }
  for (auto& [calls, prefix_sums] : processes_) {
    calls = union_of(std::move(calls));
    prefix_sums = {0};
    for (const Interval call : calls) prefix_sums.push_back(prefix_sums.back() + call.length());
  }
}

double BusyTimes::seconds_before(const RankTrace& rank, double time) const {
  const auto& [calls, prefix_sums] = processes_[process_of_.at(&rank)];
  const auto current = std::ranges::lower_bound(calls, time, {}, &Interval::end);
  return prefix_sums[current - calls.begin()] +
         (current == calls.end() ? 0 : std::max(0.0, time - current->start));
}

std::optional<Lateness> find_lateness(const TraceTimeline& timeline, const BusyTimes& busy_times,
                                      double total_seconds) {
  const DelaysByRank delays = find_delays(timeline, busy_times);
  if (delays.empty()) return std::nullopt;
  std::map<int, double> total_by_rank;
  double worst_total = 0;
  for (const auto& [rank, rank_delays] : delays) {
    double& total = total_by_rank[rank];
    for (const Delay& delay : rank_delays) total += delay.seconds;
    worst_total = std::max(worst_total, total);
  }
  std::vector<int> delayed_ranks;
  std::vector<int> stragglers;
  // The ranks that were never delayed start this list, with a total of 0.
  std::vector<double> other_totals(timeline.trace->ranks.size() - delays.size());
  for (const auto& [rank, total] : total_by_rank) {
    delayed_ranks.push_back(rank);
    if (total >= kLateTogetherFraction * worst_total) {
      stragglers.push_back(rank);
    } else {
      other_totals.push_back(total);
    }
  }

  const auto costs = [&](const Lateness& lateness, double fraction) {
    return lateness.exposed_seconds >= std::max(kSchedulerNoise, fraction * total_seconds);
  };
  Lateness overall = combine_delays(delays, std::move(delayed_ranks));
  const bool stragglers_stand_out =
      !other_totals.empty() && worst_total >= kStragglerContrast * upper_quartile(other_totals) &&
      worst_total >= kMinStragglerFraction * overall.exposed_seconds;
  if (stragglers_stand_out) {
    Lateness lateness = combine_delays(delays, std::move(stragglers));
    const bool recurs = lateness.late_calls >= std::min(kMinRecurrences, timeline.calls.size());
    if (costs(lateness, recurs ? kMinRecurringFraction : kMinOtherFraction)) return lateness;
  }
  if (!costs(overall, kMinOtherFraction)) return std::nullopt;
  overall.ranks.clear();
  return overall;
}

}  // namespace ringway::explain::traces
