// Names the ranks that make a training job hang. The evidence goes through these steps:
//
//   job        one record for each global rank, from all sources
//   waits      who waits for whom
//   faults     the ranks at the ends of the chains
//   suspects   the sentences
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/finding.hpp"
#include "explain/hangs/input.hpp"

namespace ringway::explain::hangs {

/// Some ranks that are in one call.
struct WaitingRanks {
  std::vector<int> ranks;
  std::string call;  ///< A phrase such as "all_reduce 42 of 1024 Float".
  std::string group;
  std::string source;
  int waits_for = kUnknown;  ///< This is the rank through which the call leads to a fault.
  int parent = kUnknown;     ///< This indexes the entry that has that rank, unless it is at fault.
};

/// The suspects are the faults. One whose ranks are shown to be guilty counts as proven.
struct Diagnosis : Finding {
  std::size_t ranks = 0;
  std::vector<int> culprits{};
  std::vector<int> undecided{};  ///< These ranks may be guilty, but the evidence does not decide.

  // These texts are about the first fault, and may be empty.
  std::string call{};
  std::string source{};
  std::string chain{};
  std::string next{};

  std::vector<WaitingRanks> at_fault{};  ///< The culprits and suspects that are in a call.
  std::vector<WaitingRanks> waiting{};   ///< An entry comes after its parent.
  std::vector<std::string> notes{};
};

/// Returns nothing if the input has no evidence of calls.
std::optional<Diagnosis> diagnose(const Input& input);

}  // namespace ringway::explain::hangs
