#include "explain/traces/lateness.hpp"

#include <utility>

#include "explain/finding.hpp"

namespace ringway::explain {
namespace {

/// Of the time in calls, for lateness that recurs.
constexpr double kMinLateFraction = 0.03;
/// A scheduler holds a rank back for about this long now and then.
constexpr double kHiccup = 0.015;
constexpr std::size_t kMinRepeats = 3;
/// How many times the usual rank's lateness marks a rank out.
constexpr double kContrast = 4;

struct Delay {
  const Meeting* meeting;
  double seconds;
};

/// How long someone had been waiting in the call when each visit began.
std::vector<double> waits_at_arrivals(const Meeting& meeting) {
  std::vector<Span> by_end;
  by_end.reserve(meeting.visits.size());
  for (const Visit& visit : meeting.visits) by_end.push_back(visit.span);
  std::ranges::sort(by_end, {}, &Span::end);
  for (std::size_t at = by_end.size() - 1; at > 0; --at)
    by_end[at - 1].start = std::min(by_end[at - 1].start, by_end[at].start);
  std::vector<double> waits;
  waits.reserve(by_end.size());
  for (const Visit& visit : meeting.visits) {
    const auto staying = std::ranges::lower_bound(by_end, visit.span.start, {}, &Span::end);
    waits.push_back(visit.span.start - staying->start);
  }
  return waits;
}

/// By rank: how much longer than the usual rank it stayed away, as far as anyone waited for that.
std::map<int, std::vector<Delay>> delays_of(const Timeline& timeline,
                                            const Occupation& occupation) {
  std::map<int, std::vector<Delay>> delays;
  std::map<int, double> outside_before;
  for (const Meeting& meeting : timeline.meetings) {
    if (meeting.has_failed) continue;
    std::vector<double> away;
    for (const Visit& visit : meeting.visits) {
      const double arrival = visit.call->span.start;
      const double outside =
          arrival - occupation.seconds_in_calls(timeline.trace->ranks.at(visit.rank), arrival);
      const double shift = visit.span.start - arrival;
      double& before = outside_before.try_emplace(visit.rank, -shift).first->second;
      away.push_back(outside - std::exchange(before, outside));
    }
    // With no call before it, the first is judged by the clocks alone, which must then be right.
    if (&meeting == &timeline.meetings.front() && timeline.skew != 0 &&
        timeline.meetings.size() > 1)
      continue;
    const double usual = median(away);
    const std::vector<double> waits = waits_at_arrivals(meeting);
    for (std::size_t at = 0; at < away.size(); ++at) {
      const double seconds = std::min(away[at] - usual, waits[at]);
      if (seconds > 0) delays[meeting.visits[at].rank].push_back({&meeting, seconds});
    }
  }
  return delays;
}

/// What the ranks cost together. Calls with a small part of the usual delay do not count as late.
Lateness sum_up(const std::map<int, std::vector<Delay>>& delays, std::vector<int> ranks) {
  std::map<const Meeting*, double> by_meeting;
  for (const int rank : ranks) {
    for (const auto [meeting, seconds] : delays.at(rank))
      by_meeting[meeting] = std::max(by_meeting[meeting], seconds);
  }
  Lateness lateness{std::move(ranks)};
  double squares = 0;
  for (const auto& [meeting, seconds] : by_meeting) {
    lateness.exposed += seconds;
    squares += seconds * seconds;
  }
  std::vector<Delay> late;
  for (const auto& [meeting, seconds] : by_meeting) {
    if (seconds * kContrast >= squares / lateness.exposed) late.push_back({meeting, seconds});
  }
  const auto middle = late.begin() + (std::ssize(late) / 2);
  std::ranges::nth_element(late, middle, {}, &Delay::seconds);
  lateness.calls = late.size();
  lateness.usual = middle->seconds;
  lateness.example = middle->meeting;
  return lateness;
}

}  // namespace

Occupation::Occupation(const Traces& traces) {
  std::map<std::pair<std::string_view, std::int64_t>, std::size_t> known;
  for (const auto& [name, communicator] : traces.communicators()) {
    for (const auto& [rank, own] : communicator.ranks) {
      std::size_t index = processes_.size();
      if (own.process) index = known.try_emplace({own.host, *own.process}, index).first->second;
      if (index == processes_.size()) processes_.emplace_back();
      process_of_[&own] = index;
      for (const TracedCall& call : own.calls) processes_[index].spans.push_back(call.span);
    }
  }
  for (auto& [spans, before] : processes_) {
    spans = united(std::move(spans));
    before = {0};
    for (const Span span : spans) before.push_back(before.back() + span.seconds());
  }
}

double Occupation::seconds_in_calls(const RankTrace& rank, double time) const {
  const auto& [spans, before] = processes_[process_of_.at(&rank)];
  const auto current = std::ranges::lower_bound(spans, time, {}, &Span::end);
  return before[current - spans.begin()] +
         (current == spans.end() ? 0 : std::max(0.0, time - current->start));
}

std::optional<Lateness> find_lateness(const Timeline& timeline, const Occupation& occupation,
                                      double seconds) {
  const auto delays = delays_of(timeline, occupation);
  if (delays.empty()) return std::nullopt;
  std::vector<int> all;
  std::vector<double> totals;
  for (const auto& [rank, own] : delays) {
    all.push_back(rank);
    totals.push_back(0);
    for (const Delay& delay : own) totals.back() += delay.seconds;
  }
  const double most = std::ranges::max(totals);
  std::vector<int> late;
  std::vector<double> others(timeline.trace->ranks.size() - all.size());
  for (std::size_t at = 0; at < all.size(); ++at)
    totals[at] >= most / 2 ? late.push_back(all[at]) : others.push_back(totals[at]);

  const Lateness of_all = sum_up(delays, all);
  Lateness of_late = sum_up(delays, late);
  const auto matters = [&](const Lateness& lateness, double share) {
    const bool recurs = lateness.calls >= std::min(kMinRepeats, timeline.meetings.size());
    return lateness.exposed >= std::max(kHiccup, (recurs ? share : 1 - kSlowFraction) * seconds);
  };
  // Ranks that are late together cost no more than the worst of them, unlike those that take turns.
  const bool stand_out =
      !others.empty() && most >= kContrast * quantile(others, 0.75) && 2 * most >= of_all.exposed;
  if (stand_out && matters(of_late, kMinLateFraction)) return of_late;
  if (!matters(of_all, 1 - kSlowFraction)) return std::nullopt;
  Lateness scattered = of_all;
  scattered.ranks.clear();
  return scattered;
}

}  // namespace ringway::explain
