// From what all ranks have said about a call, to who is at fault.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/control.hpp"

namespace ringway::control {

struct Blame {
  std::string why;
  std::vector<int> guilty;
};

/// What each rank said about one call when it was asked just now.
struct StatusPoll {
  int asker;
  std::span<const bootstrap::PeerInfo> peer_infos;
  std::vector<PeerState> news;  ///< By rank. An answer is about that call, but may be an old one.
  Deadline began;

  [[nodiscard]] bool has_answered(int rank) const {
    return news[rank].answer && news[rank].heard >= began;
  }
};

/// Nothing if all made the same call. The guilty are those outside the majority, or else all.
std::optional<Blame> judge_mismatch(const StatusPoll& survey);
/// Nothing if all have entered the call and are running.
std::optional<Blame> judge_timeout(const StatusPoll& survey);
/// A host that hears nothing from several others, and from no other, is itself the one cut off.
std::optional<Blame> judge_isolation(const StatusPoll& survey);
/// `peer` cannot be reached, which may be true of its whole host.
Blame judge_silence(const StatusPoll& survey, int peer);

}  // namespace ringway::control
