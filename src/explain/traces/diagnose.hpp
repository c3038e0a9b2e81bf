// Finds why the calls of each traced communicator took as long as they did.
//
// The analysis starts from the types of trace.hpp, whichever reader filled them in:
//
// 1. timeline.hpp matches the calls and messages of all ranks, and clocks.hpp aligns their times.
// 2. calls.hpp finds the kind of call that took the most time, and any failure.
// 3. lateness.hpp finds the ranks that arrive late.
// 4. rates.hpp measures the connections, and bottleneck.hpp locates the slow link. With a cluster
//    file, the simulator says which time and which bottleneck were to be expected.
// 5. suspects.hpp turns all this into a verdict, a headline and advice.
//
// The cost of a cause is its exposed time: the seconds that it adds to the time in calls.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "explain/finding.hpp"
#include "explain/overrides.hpp"
#include "explain/traces/bottleneck.hpp"
#include "explain/traces/calls.hpp"
#include "explain/traces/fabric.hpp"
#include "explain/traces/lateness.hpp"
#include "explain/traces/timeline.hpp"
#include "plan/planner.hpp"

namespace ringway::explain::traces {

/// These are the reasons why traces cannot show that a job is healthy. It may still be found slow.
enum class Inconclusive {
  no_calls,
  failed_call,
  missing_ranks,
  mostly_receives,    ///< A receive may wait by design, so its duration says nothing.
  short_messages,     ///< No message is long enough to show a link's rate.
  ring_only,          ///< An even ring looks the same on healthy links and across a full uplink.
  no_reference_rate,  ///< No connection showed a rate that the others can be compared with.
  slower_than_simulated,  ///< The calls are too slow, but no link or rank stands out.
};

struct SimulatedCall {
  plan::Job job;
  plan::Result result;
  /// The planner runs only if the traces confirm a shared link that the simulator predicts.
  std::optional<plan::Plan> plan{};
};

/// The result for one communicator. Rates are payload bytes per second.
struct Diagnosis : Finding {
  TraceTimeline timeline{};
  std::optional<TracedFabric> fabric{};  ///< This is set if the user gave a cluster file.
  std::optional<Inconclusive> inconclusive{};

  std::vector<CallKind> kinds{};  ///< The main kind, with the largest total time, comes first.
  std::size_t calls = 0;
  double total_seconds = 0;  ///< This is the time in calls, on the rank that spent the most.
  std::vector<int> missing_ranks{};
  std::optional<FailedCall> failure{};
  /// This indexes the timeline's call that best shows where the time goes.
  std::optional<std::size_t> example_call{};

  double measured_rate = 0;  ///< The best hosts' links reached this rate. It is 0 if unknown.
  /// Connections are compared with this rate, which is the cluster file's or a measured one.
  double reference_rate = 0;
  std::optional<SimulatedCall> simulated{};  ///< This is the median call of the main kind.

  std::optional<Lateness> lateness{};
  std::optional<Bottleneck> bottleneck{};
  bool is_bottleneck_predicted = false;  ///< The simulator finds the same link in the cluster file.
  /// The cluster was built with this bottleneck, and no plan avoids it. So it is not a fault.
  bool is_bottleneck_unavoidable = false;
  double bottleneck_seconds = 0;  ///< This is the bottleneck's exposed time.
  double slow_network_seconds =
      0;  ///< This is exposed because all links are below the file's rate.

  [[nodiscard]] const CommunicatorTrace& trace() const { return *timeline.trace; }
  [[nodiscard]] bool has_timed_calls() const { return !kinds.empty() && total_seconds > 0; }
  [[nodiscard]] double late_seconds() const { return lateness ? lateness->exposed_seconds : 0; }
  [[nodiscard]] double exposed_seconds() const {
    return late_seconds() + bottleneck_seconds + slow_network_seconds;
  }
};

/// Returns one diagnosis per communicator, the worst first. `input` and `overrides.cluster` must
/// outlive the result. Throws if the cluster lacks a traced host.
std::vector<Diagnosis> diagnose(const Input& input, const Overrides& overrides);

}  // namespace ringway::explain::traces
