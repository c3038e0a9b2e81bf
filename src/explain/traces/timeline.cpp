#include "explain/traces/timeline.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "explain/traces/clocks.hpp"

namespace ringway::explain::traces {
namespace {

std::vector<MatchedCall> match_calls(const CommunicatorTrace& trace) {
  std::map<std::uint32_t, MatchedCall> by_sequence;
  for (const auto& [rank, rank_trace] : trace.ranks) {
    for (const TracedCall& call : rank_trace.calls) {
      if (is_point_to_point(call.collective)) continue;
      MatchedCall& matched = by_sequence[call.sequence];
      matched.has_failed |= call.has_failed;
      if (matched.participants.empty() || matched.participants.back().rank != rank)
        matched.participants.push_back({rank, &call, call.time});
      matched.participants.back().time.end = call.time.end;
    }
  }
  std::vector<MatchedCall> calls;
  calls.reserve(by_sequence.size());
  for (auto& [sequence, call] : by_sequence) calls.push_back(std::move(call));
  return calls;
}

/// Within a call, the messages from one rank to another keep their order. So the nth send matches
/// the nth receive. A send or receive without a match is dropped.
std::vector<MatchedMessage> match_messages(const CommunicatorTrace& trace) {
  struct Receive {
    int rank;
    const TracedReceive* traced;
  };
  std::map<int, std::vector<Receive>> receives_by_sender;
  for (const auto& [rank, rank_trace] : trace.ranks) {
    for (const TracedReceive& receive : rank_trace.receives)
      receives_by_sender[receive.from].push_back({rank, &receive});
  }
  const auto send_key = [](const TracedSend* send) { return std::pair{send->to, send->sequence}; };
  const auto receive_key = [](const Receive& receive) {
    return std::pair{receive.rank, receive.traced->sequence};
  };

  std::vector<MatchedMessage> messages;
  for (const auto& [rank, rank_trace] : trace.ranks) {
    std::vector<const TracedSend*> sends;
    sends.reserve(rank_trace.sends.size());
    for (const TracedSend& send : rank_trace.sends) sends.push_back(&send);
    std::vector<Receive>& receives = receives_by_sender[rank];
    std::ranges::stable_sort(sends, {}, send_key);
    std::ranges::stable_sort(receives, {}, receive_key);
    auto next = receives.begin();
    for (const TracedSend* send : sends) {
      while (next != receives.end() && receive_key(*next) < send_key(send)) ++next;
      if (next == receives.end() || receive_key(*next) != send_key(send)) continue;
      const TracedReceive& receive = *(next++)->traced;
      messages.push_back({rank, send->to, send->sequence, send->bytes, send->posted, receive.wait,
                          receive.arrived_by});
    }
  }
  return messages;
}

}  // namespace

TraceTimeline make_timeline(const CommunicatorTrace& trace) {
  TraceTimeline timeline{.trace = &trace,
                         .host_of = std::vector<int>(trace.size, TraceTimeline::kNoHost),
                         .calls = match_calls(trace),
                         .messages = match_messages(trace)};
  std::map<std::string_view, int> index_of;
  for (const auto& [rank, rank_trace] : trace.ranks) {
    const auto [entry, is_new] = index_of.try_emplace(rank_trace.host, timeline.hosts.size());
    if (is_new) timeline.hosts.push_back(rank_trace.host);
    timeline.host_of[rank] = entry->second;
  }
  align_clocks(timeline);
  return timeline;
}

}  // namespace ringway::explain::traces
