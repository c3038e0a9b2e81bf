#include "control/ballot_state.hpp"

#include "bootstrap/json_messages.hpp"
#include "bootstrap/membership.hpp"
#include "bootstrap/peer_info.hpp"

namespace ringway::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BallotState, ballot, peer_info, decision, has_quit)

std::string BallotState::serialize() const { return bootstrap::encode(*this); }

BallotState BallotState::parse(std::string_view text, int ranks) {
  try {
    auto note = bootstrap::Json::parse(text).get<BallotState>();
    bootstrap::PeerInfo::parse(note.peer_info);
    for (const auto& [member, peer_info] : note.decision) {
      bootstrap::check_rank(member, ranks);
      bootstrap::PeerInfo::parse(peer_info);
    }
    return note;
  } catch (const std::exception&) {
    throw Error(ErrorCode::mismatch, "cannot shrink: a peer's message is garbled");
  }
}

}  // namespace ringway::control
