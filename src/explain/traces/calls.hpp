// Summarises a communicator's calls: which kinds take the time, and which call failed first.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "explain/traces/timeline.hpp"

namespace ringway::explain::traces {

/// The calls of one kind have the same collective and algorithm, and sizes within a factor of two.
struct CallKind {
  Collective collective;
  std::string algorithm;
  std::size_t calls = 0;
  double total_seconds = 0;  ///< For receives, this is the mean over the ranks.
  // These describe the call with the median duration.
  double bytes = 0;
  double seconds = 0;
  std::optional<std::size_t> example{};  ///< This indexes the timeline's calls. A receive has none.
};

/// Returns the kinds with the largest total time first. Failed calls and sends are left out.
std::vector<CallKind> find_call_kinds(const TraceTimeline& timeline);

/// Returns the time in successful calls, on the rank that spent the most time in them.
double seconds_in_calls(const CommunicatorTrace& trace);

struct FailedCall {
  const TracedCall* call;               ///< This is the call as most ranks made it.
  double seconds = 0;                   ///< The call failed after this long.
  std::vector<int> absent_ranks{};      ///< These ranks have no trace of the call.
  std::vector<int> mismatched_ranks{};  ///< These ranks passed another collective or size.
};

/// Returns the first collective call that failed, or else a send or receive that failed.
std::optional<FailedCall> find_failed_call(const TraceTimeline& timeline);

/// Returns the name that the commands use, such as "allreduce" or "receive".
std::string_view call_name(Collective collective);

}  // namespace ringway::explain::traces
