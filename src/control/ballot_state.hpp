#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace ringway::control {

/// Where a rank stands in agreeing on the survivors.
struct BallotState {
  std::uint32_t ballot = 0;
  std::string peer_info;                ///< For the new communicator.
  std::map<int, std::string> decision;  ///< The members' cards, by their old ranks.
  bool has_quit = false;

  [[nodiscard]] std::string serialize() const;
  /// Throws an `Error` unless it is a note for a job of `ranks`, with cards that can be read.
  static BallotState parse(std::string_view text, int ranks);
};

}  // namespace ringway::control
