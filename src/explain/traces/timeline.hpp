// A communicator's traces put together: each call with all its ranks, and each message with both
// its ends, on one clock.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "explain/traces/trace.hpp"

namespace ringway::explain {

struct Message {
  int from;
  int to;
  std::uint32_t sequence;  ///< Of its collective, or 0.
  double bytes;
  Span posting;  ///< It set out at some time in this.
  Span wait;     ///< The receiver wanted it, and it was not there.
  double taken;  ///< By then it had arrived.
  /// Added to these times, they give those on the two hosts' own clocks.
  double senders_offset = 0;
  double receivers_offset = 0;
};

struct Visit {
  int rank;
  const TracedCall* call;  ///< The first, where several have one number.
  Span span;
};

/// A collective call.
struct Meeting {
  std::vector<Visit> visits;  ///< By rank.
  bool has_failed = false;
};

struct Timeline {
  explicit Timeline(const CommunicatorTrace& communicator);

  [[nodiscard]] const std::string& host_name(int rank) const { return hosts[host_of[rank]]; }

  const CommunicatorTrace* trace;
  std::vector<std::string> hosts;  ///< In the order of their first ranks.
  std::vector<int> host_of;        ///< By rank; -1 without a trace.
  std::vector<Meeting> meetings;   ///< In order.
  std::vector<Message> messages;   ///< By sender, then receiver.
  /// The most that a clock had to be moved, so that no message arrives before it is sent.
  double skew = 0;
  int skewed_rank = 0;
};

/// Sorted, and with those that overlap joined.
std::vector<Span> united(std::vector<Span> spans);
double seconds_in(std::span<const Span> spans);

/// The value with that share of the others below it, rounded down; 0 if there is none.
inline double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto at =
      values.begin() + static_cast<long>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}
inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace ringway::explain
