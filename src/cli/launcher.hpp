#pragma once

#include <functional>

#include "base/units.hpp"

namespace ringway::cli {

inline constexpr int kMaxLocalRanks = 1024;

struct Launch {
  int ranks = 1;
  bool keep_going = false;                   ///< Leaves the other ranks alive when one fails.
  bool bind = true;                          ///< Gives each rank its own share of the processors.
  Duration grace = std::chrono::seconds{5};  ///< From asking the ranks to end, to killing them.
};

/// Runs `rank_body` in a new process for each rank, with the job's variables set, and returns the
/// first failure's exit status. No process outlives it. The caller must have no other threads.
int launch(const Launch& plan, const std::function<int()>& rank_body);

}  // namespace ringway::cli
