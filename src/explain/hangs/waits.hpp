// The graph of who waits for whom.
//
// A *wait* is one unfinished call, together with all the ranks that are in it. Only a rank's first
// unfinished collective in each group counts, and its first unfinished message with each peer. A
// wait *needs* the members that have yet to take part.
#pragma once

#include <vector>

#include "explain/hangs/positions.hpp"

namespace ringway::explain::hangs {

struct Wait {
  int group;
  const Call* call;  ///< This is the first rank's call.
  std::vector<int> ranks{};

  // The wait needs these four kinds of member.
  std::vector<int> absent{};    ///< They have not issued the call.
  std::vector<int> queued{};    ///< They have issued it, behind another unfinished call.
  std::vector<int> unplaced{};  ///< Their records do not say whether they have issued it.
  std::vector<int> silent{};    ///< They have no record.
  bool has_unknown_members = false;

  std::vector<int> finished{};
  /// Some member has finished all of the group's collectives up to this number.
  std::int64_t furthest_finished = 0;

  [[nodiscard]] std::vector<int> needed() const;
};

class WaitGraph {
 public:
  /// The graph points into `job`. Throws if it would be too large.
  explicit WaitGraph(const Job& job);

  /// A sound job has unfinished calls too, such as a receive that was posted early. These waits are
  /// only those that hold up a rank.
  [[nodiscard]] const std::vector<Wait>& waits() const { return waits_; }
  /// Returns one of the waits that were left out, or null.
  [[nodiscard]] const Wait* harmless_wait() const {
    return harmless_.empty() ? nullptr : harmless_.data();
  }
  /// Returns the indices of the waits that need the rank.
  [[nodiscard]] const std::vector<int>& needing(int rank) const { return needing_[rank]; }
  [[nodiscard]] bool is_waiting(int rank) const { return blocking_[rank].wait != kUnknown; }

  struct Blocking {
    int wait = kUnknown;
    bool is_certain = false;  ///< Otherwise the rank may be held up by another call, or by none.
  };
  /// Returns the wait that most likely holds up the rank.
  [[nodiscard]] const Blocking& blocking(int rank) const { return blocking_[rank]; }

  /// Some ranks of one wait, and the rank through which that wait leads to a root.
  struct Link {
    int wait;
    int needed;
    std::vector<int> ranks;
    int parent;  ///< This is the link that has `needed`. It is unknown if `needed` is a root.
  };
  /// Returns all ranks that wait for the roots, directly or through others. Each rank is in one
  /// link, and a link comes after its parent.
  [[nodiscard]] std::vector<Link> chains_to(const std::vector<int>& roots) const;

 private:
  std::vector<Wait> waits_;
  std::vector<Wait> harmless_;
  std::vector<Blocking> blocking_;
  std::vector<std::vector<int>> needing_;
};

}  // namespace ringway::explain::hangs
