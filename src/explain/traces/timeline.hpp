// Joins the traces of a communicator's ranks: each collective call across all ranks, and each
// message with its send and its receive.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "explain/traces/trace.hpp"

namespace ringway::explain::traces {

/// The times have the meanings of those in `TracedSend` and `TracedReceive`, on the common clock.
struct MatchedMessage {
  int from;  ///< Both ends are ranks.
  int to;
  std::uint32_t sequence;
  double bytes;
  Interval posted;
  Interval wait;
  double arrived_by;
  /// Adding an offset to a time gives that time on the own clock of the sender or the receiver.
  double sender_offset = 0;
  double receiver_offset = 0;
};

/// One rank's part in a collective call.
struct Participant {
  int rank;
  /// If the rank has several calls with the same sequence number, this is the first of them.
  const TracedCall* call;
  Interval time;  ///< The interval covers all those calls, and is on the common clock.
};

struct MatchedCall {
  std::vector<Participant> participants;  ///< They are sorted by rank, and there is at least one.
  bool has_failed = false;                ///< The call failed on at least one rank.
};

struct TraceTimeline {
  static constexpr int kNoHost = -1;

  const CommunicatorTrace* trace = nullptr;
  /// The hosts are in the order of their lowest ranks. The analysis knows a host by its index here.
  std::vector<std::string> hosts{};
  std::vector<int> host_of{};  ///< This has each rank's host, or `kNoHost` if it has no trace.
  std::vector<MatchedCall> calls{};        ///< The calls are sorted by sequence number.
  std::vector<MatchedMessage> messages{};  ///< They are sorted by sender, and then by receiver.
  /// This is the largest correction to any clock. It is positive if that clock was ahead.
  double clock_skew = 0;
  int skewed_rank = 0;

  [[nodiscard]] const std::string& host_name(int rank) const { return hosts[host_of[rank]]; }
};

/// Matches the calls and messages, and aligns the clocks. `trace` must outlive the result.
TraceTimeline make_timeline(const CommunicatorTrace& trace);

}  // namespace ringway::explain::traces
