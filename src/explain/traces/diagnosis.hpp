// Why one communicator's calls took as long as they did.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/finding.hpp"
#include "explain/traces/lateness.hpp"
#include "explain/traces/links.hpp"

namespace ringway::explain {

/// Calls of one collective and algorithm, with sizes within a factor of two.
struct CallKind {
  Collective collective;
  std::string algorithm;
  double bytes = 0;  ///< The median.
  std::size_t calls = 0;
  double seconds = 0;  ///< Of the median call.
  double total = 0;
  const Meeting* example = nullptr;  ///< Null for sends and receives.
};

struct FailedCall {
  const TracedCall* call;
  std::vector<int> absent;  ///< Ranks with no trace of that call.
  std::vector<int> odd;     ///< Ranks that made another call than most.
  double seconds;           ///< Until it failed.
};

/// Why the traces give no verdict of their own.
enum class Doubt {
  none,
  no_calls,
  failure,
  missing_ranks,
  short_messages,  ///< Which do not show a link's rate.
  no_yardstick,    ///< No link was seen at a rate that the others can be held against.
  one_way,         ///< Each host sends to one other, so a cut that all share would not show.
  no_collective,   ///< Most time is in receives, which may wait by design.
  unexplained,     ///< Slower than simulated, though no link or rank stands out.
};

struct Simulated {
  plan::Job job;
  plan::Result result;
  std::optional<plan::Plan> plan{};  ///< Where a cut binds, as the file says that it would.
};

/// Times are in seconds, and rates are payload bytes a second.
struct TraceDiagnosis {
  const Timeline* timeline;
  std::optional<TracedFabric> fabric{};
  Verdict verdict = Verdict::unknown;
  Doubt doubt = Doubt::none;

  std::vector<CallKind> kinds{};  ///< The one that took longest in all comes first.
  std::size_t calls = 0;
  double total = 0;  ///< In calls, on the rank that spent the most.
  std::vector<int> missing{};
  std::optional<FailedCall> failure{};

  double reached = 0;  ///< By the sound hosts' links; 0 if no message showed it.
  double usual = 0;    ///< What connections were held against: that, or the cluster file's rate.
  std::optional<Simulated> simulated{};  ///< The first kind.

  std::optional<Lateness> lateness{};
  std::optional<Bottleneck> bottleneck{};
  bool is_foreseen = false;    ///< The cluster file has the bottleneck.
  double bottleneck_cost = 0;  ///< Exposed, in all calls together.
  double network_cost = 0;     ///< The same of all links being slower than the file says.

  [[nodiscard]] double exposed() const {
    return (lateness ? lateness->exposed : 0) + bottleneck_cost + network_cost;
  }
};

/// `network` may be null. All arguments must outlive the result.
TraceDiagnosis diagnose(const Timeline& timeline, const Ports& ports, const Occupation& occupation,
                        simulate::Network* network);

}  // namespace ringway::explain
