// How far each member of a group has come in that group's collectives.
#pragma once

#include <vector>

#include "explain/hangs/job.hpp"

namespace ringway::explain::hangs {

struct Position {
  std::int64_t issued = kUnknown;  ///< This is the number of the member's latest collective.
  const Call* first_unfinished = nullptr;

  /// The member has finished all collectives up to this number.
  [[nodiscard]] std::int64_t finished() const {
    return first_unfinished != nullptr ? first_unfinished->sequence - 1 : issued;
  }
};

class Positions {
 public:
  /// The positions point into `job`.
  explicit Positions(const Job& job);

  /// Returns the positions in the order of the group's members.
  [[nodiscard]] const std::vector<Position>& in(int group) const { return positions_[group]; }

 private:
  std::vector<std::vector<Position>> positions_;
};

}  // namespace ringway::explain::hangs
