// Finds the ranks at fault from what all ranks have reported about a call. These functions only
// read the poll.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/status_poll.hpp"

namespace ringway::control {

struct Blame {
  std::string reason;  ///< This becomes the second half of the error message.
  std::vector<int> ranks;
};

/// Blames the ranks whose call differs from the majority's, or all that reported a call if there is
/// no majority. Returns nothing if all reported the same call.
std::optional<Blame> blame_for_mismatch(const StatusPoll& poll);
/// Blames the ranks that have not entered the call or do not answer, or else those whose GPU has
/// not finished. Returns nothing if there are no such ranks.
std::optional<Blame> blame_for_timeout(const StatusPoll& poll);
/// Blames `peer`, which cannot be reached, and the other ranks of its host that do not answer.
Blame blame_for_unreachable(const StatusPoll& poll, int peer);

}  // namespace ringway::control
