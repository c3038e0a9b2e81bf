#include "explain/traces/timeline.hpp"

#include <numeric>
#include <tuple>

#include "explain/traces/clocks.hpp"

namespace ringway::explain {
namespace {

std::vector<Meeting> match_calls(const CommunicatorTrace& trace) {
  std::map<std::uint32_t, Meeting> by_sequence;
  for (const auto& [rank, own] : trace.ranks) {
    for (const TracedCall& call : own.calls) {
      if (is_point_to_point(call.collective)) continue;
      Meeting& meeting = by_sequence[call.sequence];
      meeting.has_failed |= call.has_failed;
      if (meeting.visits.empty() || meeting.visits.back().rank != rank)
        meeting.visits.push_back({rank, &call, call.span});
      meeting.visits.back().span.end = call.span.end;
    }
  }
  std::vector<Meeting> meetings;
  meetings.reserve(by_sequence.size());
  for (auto& [sequence, meeting] : by_sequence) meetings.push_back(std::move(meeting));
  return meetings;
}

/// Within a call, the messages from one rank to another keep their order.
std::vector<Message> match_messages(const CommunicatorTrace& trace) {
  std::map<int, std::vector<std::pair<int, const TracedReceive*>>> receives_by_sender;
  for (const auto& [rank, own] : trace.ranks) {
    for (const TracedReceive& receive : own.receives)
      receives_by_sender[receive.from].emplace_back(rank, &receive);
  }
  const auto of_send = [](const TracedSend* send) { return std::pair{send->to, send->sequence}; };
  const auto of_receive = [](const auto& it) { return std::pair{it.first, it.second->sequence}; };

  std::vector<Message> messages;
  for (const auto& [rank, own] : trace.ranks) {
    std::vector<const TracedSend*> sends;
    sends.reserve(own.sends.size());
    for (const TracedSend& send : own.sends) sends.push_back(&send);
    auto& receives = receives_by_sender[rank];
    std::ranges::stable_sort(sends, {}, of_send);
    std::ranges::stable_sort(receives, {}, of_receive);
    auto next = receives.begin();
    for (const TracedSend* send : sends) {
      while (next != receives.end() && of_receive(*next) < of_send(send)) ++next;
      if (next == receives.end() || of_receive(*next) != of_send(send)) continue;
      const TracedReceive& receive = *(next++)->second;
      messages.push_back({rank, send->to, send->sequence, send->bytes, send->posting, receive.wait,
                          receive.taken});
    }
  }
  return messages;
}

}  // namespace

Timeline::Timeline(const CommunicatorTrace& communicator)
    : trace(&communicator),
      host_of(communicator.size, -1),
      meetings(match_calls(communicator)),
      messages(match_messages(communicator)) {
  std::map<std::string_view, int> index;
  for (const auto& [rank, own] : communicator.ranks) {
    const auto [entry, is_new] = index.try_emplace(own.host, hosts.size());
    if (is_new) hosts.push_back(own.host);
    host_of[rank] = entry->second;
  }
  align_clocks(*this);
}

std::vector<Span> united(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Span> apart;
  for (const Span span : spans) {
    if (apart.empty() || apart.back().end < span.start) apart.push_back(span);
    apart.back().end = std::max(apart.back().end, span.end);
  }
  return apart;
}

double seconds_in(std::span<const Span> spans) {
  return std::transform_reduce(spans.begin(), spans.end(), 0.0, std::plus{},
                               [](Span span) { return span.seconds(); });
}

}  // namespace ringway::explain
