// Starts the ranks of a job as processes on this host, and cleans up after them.
//
// The launcher has one child, the supervisor, and the ranks are the supervisor's children. The
// supervisor adopts any process that a rank leaves behind. Because it is a separate process, it can
// still kill them all when the launcher itself is killed with SIGKILL.
#pragma once

#include <functional>

#include "base/units.hpp"

namespace ringway::cli {

inline constexpr int kMaxLocalRanks = 1024;

struct LaunchOptions {
  int ranks = 1;
  bool keep_going = false;  ///< If set, the other ranks stay alive when one rank fails.
  bool bind = true;         ///< If set, each rank is bound to its own CPU set.
  /// The ranks have this long to end after a signal that asks them to. Then they are killed.
  Duration grace = std::chrono::seconds{5};
};

/// Runs `rank_body` in a new process for each rank, with the job's environment variables set.
/// Returns the exit status of the first rank that failed, or 0. No process outlives the call. The
/// calling process must have no other threads.
int launch(const LaunchOptions& options, const std::function<int()>& rank_body);

}  // namespace ringway::cli
