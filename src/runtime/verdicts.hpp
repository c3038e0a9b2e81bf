// From what all ranks have said about a call, to who is at fault.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/control.hpp"

namespace ringway {

struct Verdict {
  std::string why;
  std::vector<int> guilty;
};

/// What each rank said about one call when it was asked just now.
struct Survey {
  int asker;
  std::span<const Card> cards;
  std::vector<News> news;  ///< By rank. An answer is about that call, but may be an old one.
  Deadline began;

  [[nodiscard]] bool has_answered(int rank) const {
    return news[rank].answer && news[rank].heard >= began;
  }
};

/// Nothing if all made the same call. The guilty are those outside the majority, or else all.
std::optional<Verdict> judge_mismatch(const Survey& survey);
/// Nothing if all have entered the call and are running.
std::optional<Verdict> judge_timeout(const Survey& survey);
/// A host that hears nothing from several others, and from no other, is itself the one cut off.
std::optional<Verdict> judge_isolation(const Survey& survey);
/// `peer` cannot be reached, which may be true of its whole host.
Verdict judge_silence(const Survey& survey, int peer);

}  // namespace ringway
