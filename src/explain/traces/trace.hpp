// This header defines what the analysis needs to know about a traced job: each rank's calls, sends
// and receives.
//
// These types are the only link between reading and analysis, and know no file format. A reader
// (read.hpp) fills them in, and diagnose.hpp uses them. Sends and receives are optional: calls
// alone show late ranks and failures, but not the rates of links.
//
// Times are seconds from a common origin, as the clock of the rank's own host shows them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/collective.hpp"
#include "explain/traces/interval.hpp"

namespace ringway::explain::traces {

struct TracedCall {
  Interval time;  ///< The call lasts from the rank's arrival to its return.
  double bytes;
  std::uint32_t sequence;  ///< A collective call has the same number on all ranks.
  Collective collective;
  bool has_failed;
  std::uint16_t algorithm;  ///< This is an index into the rank's `algorithms`.
};

/// This is the sequence number of a message that belongs to no collective call.
inline constexpr std::uint32_t kPointToPoint = 0;

struct TracedSend {
  int to;
  std::uint32_t sequence;  ///< This is the number of the collective call, or `kPointToPoint`.
  double bytes;
  Interval posted;  ///< The message was posted at some moment in this interval.
};

struct TracedReceive {
  int from;
  std::uint32_t sequence;  ///< This is the number of the collective call, or `kPointToPoint`.
  Interval wait;           ///< The rank needed the message, and it had not arrived.
  double arrived_by;       ///< The message arrived at this time or earlier.
};

/// Calls are in the order in which they ended. Messages between two ranks are in the order sent.
struct RankTrace {
  int rank = 0;
  std::string host;
  /// The process ID connects the traces that one process wrote for several communicators.
  std::optional<std::int64_t> process;
  std::vector<std::string> algorithms;
  std::vector<TracedCall> calls;
  std::vector<TracedSend> sends;
  std::vector<TracedReceive> receives;
};

struct CommunicatorTrace {
  std::string name;
  int size = 0;
  std::map<int, RankTrace> ranks;  ///< A rank whose trace was not given has no entry.
  std::vector<std::string> truncated_files;
};

struct Input {
  std::map<std::string, CommunicatorTrace> communicators;
  std::optional<double> origin;  ///< The first file that has an origin sets this Unix time.
};

}  // namespace ringway::explain::traces
