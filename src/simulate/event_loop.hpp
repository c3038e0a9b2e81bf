// Plays transfers message by message.
//
// A move waits for its messages, spends the overhead if it sends, and does not wait for what it has
// sent. A message first spends its route's latency, then waits for those before it on its
// connection, and then flows at the connection's fair rate.
#pragma once

#include <array>
#include <vector>

#include "simulate/transfer_graph.hpp"

namespace ringway::simulate {

/// How much of the tasks that are waited for is left out.
struct SkippedRepeats {
  int laps = 0;  ///< Of every repeat.
  int slices = 0;
};

/// What the chain of messages that ended last spent its time on, by phase.
struct CriticalPath {
  std::array<float, kPhases> latency{};
  std::array<float, kPhases> bandwidth{};
};

struct Recording {
  double seconds = 0;
  CriticalPath critical_path{};
  std::vector<double> mean_ends{};  ///< Of the lanes of each strand that is waited for.
  std::vector<double> bytes{};      ///< By connection.
  std::vector<double> time_busy{};  ///< By connection.
  std::vector<double> time_full{};  ///< By link, while it carried a task that is waited for.
  bool is_extrapolated = false;
  std::size_t work = 0;  ///< Messages, and rates that were found.
};

/// Throws if that would take minutes.
Recording play(const TransferGraph& transfers, SkippedRepeats omission);

}  // namespace ringway::simulate
