#include "explain/traces/calls.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/names.hpp"

namespace ringway::explain::traces {
namespace {

struct CallSample {
  double seconds;
  double bytes;
  std::optional<std::size_t> index{};
};

/// A call's duration is that of the ranks that wait, because a late rank sees only a short call.
/// That is the median rank, or the slowest if the call has a root and most ranks may return early.
CallSample sample_call(const TraceTimeline& timeline, std::size_t index) {
  const std::vector<Participant>& participants = timeline.calls[index].participants;
  std::vector<double> durations;
  double bytes = 0;
  for (const Participant& participant : participants) {
    durations.push_back(participant.time.length());
    bytes = std::max(bytes, participant.call->bytes);
  }
  const bool is_rooted = has_root(participants.front().call->collective);
  const auto chosen =
      is_rooted ? durations.end() - 1 : durations.begin() + (std::ssize(durations) / 2);
  std::ranges::nth_element(durations, chosen);
  return {*chosen, bytes, index};
}

FailedCall describe_failure(const MatchedCall& call, int ranks) {
  // Where a collective has one block per rank, the traced sizes need not be equal.
  const auto signature = [](const Participant& participant) {
    const Collective collective = participant.call->collective;
    return std::pair{collective, has_blocks(collective) ? 0 : participant.call->bytes};
  };
  std::map<std::pair<Collective, double>, int> votes;
  for (const Participant& participant : call.participants) ++votes[signature(participant)];
  const Participant& majority = *std::ranges::max_element(
      call.participants, {}, [&](const Participant& each) { return votes[signature(each)]; });
  FailedCall failure{majority.call};
  for (const Participant& participant : call.participants) {
    if (signature(participant) != signature(majority))
      failure.mismatched_ranks.push_back(participant.rank);
    failure.seconds = std::max(failure.seconds, participant.time.length());
  }
  for (int rank = 0; rank < ranks; ++rank) {
    if (!std::ranges::binary_search(call.participants, rank, {}, &Participant::rank))
      failure.absent_ranks.push_back(rank);
  }
  return failure;
}

}  // namespace

std::vector<CallKind> find_call_kinds(const TraceTimeline& timeline) {
  const std::map<int, RankTrace>& ranks = timeline.trace->ranks;
  std::map<std::tuple<Collective, std::string_view, int>, std::vector<CallSample>> samples_by_kind;
  const auto add = [&](const RankTrace& rank, const TracedCall& call, const CallSample& sample) {
    const int size_class = std::ilogb(sample.bytes + 1);
    samples_by_kind[{call.collective, rank.algorithms[call.algorithm], size_class}].push_back(
        sample);
  };
  for (std::size_t index = 0; index < timeline.calls.size(); ++index) {
    if (timeline.calls[index].has_failed) continue;
    const Participant& first = timeline.calls[index].participants.front();
    add(ranks.at(first.rank), *first.call, sample_call(timeline, index));
  }
  for (const auto& [rank, trace] : ranks) {
    for (const TracedCall& call : trace.calls) {
      if (call.collective == Collective::receive && !call.has_failed)
        add(trace, call, {call.time.length(), call.bytes});
    }
  }

  std::vector<CallKind> kinds;
  for (auto& [key, samples] : samples_by_kind) {
    std::ranges::sort(samples, {}, &CallSample::seconds);
    const CallSample& middle = samples[(samples.size() - 1) / 2];
    CallKind kind{.collective = std::get<Collective>(key),
                  .algorithm = std::string(std::get<std::string_view>(key)),
                  .calls = samples.size(),
                  .bytes = middle.bytes,
                  .seconds = middle.seconds,
                  .example = middle.index};
    const double divisor = kind.example ? 1 : static_cast<double>(ranks.size());
    for (const CallSample& sample : samples) kind.total_seconds += sample.seconds / divisor;
    kinds.push_back(std::move(kind));
  }
  std::ranges::stable_sort(kinds, std::greater{}, &CallKind::total_seconds);
  return kinds;
}

double seconds_in_calls(const CommunicatorTrace& trace) {
  double longest = 0;
  for (const auto& [rank, rank_trace] : trace.ranks) {
    std::vector<Interval> intervals;
    for (const TracedCall& call : rank_trace.calls) {
      if (!call.has_failed) intervals.push_back(call.time);
    }
    longest = std::max(longest, covered_length(std::move(intervals)));
  }
  return longest;
}

std::optional<FailedCall> find_failed_call(const TraceTimeline& timeline) {
  const auto collective = std::ranges::find(timeline.calls, true, &MatchedCall::has_failed);
  if (collective != timeline.calls.end())
    return describe_failure(*collective, timeline.trace->size);
  for (const auto& [rank, trace] : timeline.trace->ranks) {
    const auto call = std::ranges::find(trace.calls, true, &TracedCall::has_failed);
    if (call != trace.calls.end()) return FailedCall{&*call, call->time.length()};
  }
  return std::nullopt;
}

std::string_view call_name(Collective collective) {
  return is_point_to_point(collective) ? name_of(collective) : command_name(collective);
}

}  // namespace ringway::explain::traces
