// Finds the ranks at the ends of the chains of waits.
//
// A fault is *certain* if the evidence shows its ranks to be guilty, or if a majority contradicts
// them. Otherwise its ranks are only suspects. The rules are tried in this order:
//
//  1. Members made different calls under one number (disagreements.cpp).
//  2. A GPU has not finished a call that its peers have finished.
//  3. A rank is needed, but is in no call.
//  4. A rank is needed, but its process is gone or blocked.
//  5. Ranks wait for each other in a cycle (disagreements.cpp).
//  6. All members are inside one call.
//  7. A rank is needed, but has no record.
//
// Rules 5 and 6 look only at the ranks that do not wait for a rank of an earlier fault.
#pragma once

#include <optional>
#include <vector>

#include "explain/causes.hpp"
#include "explain/hangs/waits.hpp"

namespace ringway::explain::hangs {

/// Some ranks that are in one call.
struct Side {
  const Call* call;
  std::vector<int> ranks;
};

struct Fault {
  Cause cause;
  std::vector<int> ranks;  ///< They are sorted.
  bool is_certain = false;
  /// In a mismatch, these ranks made different calls, and the largest side comes first. In a cycle,
  /// each side waits for the next. Otherwise the only side, if any, is in the call that shows the
  /// fault.
  std::vector<Side> sides{};
  /// Of all ranks in the job, only this suspect has lately changed the order of its calls.
  std::optional<int> likeliest{};
};

/// The result points into `job`. It is empty if the job is sound, or was still advancing.
std::vector<Fault> find_faults(const Job& job, const WaitGraph& graph);

// These are in disagreements.cpp.
std::vector<Fault> find_mismatches(const Job& job);
/// Considers only the ranks for which `is_explained` is false.
std::vector<Fault> find_cycles(const Job& job, const WaitGraph& graph,
                               std::vector<bool> is_explained);

}  // namespace ringway::explain::hangs
