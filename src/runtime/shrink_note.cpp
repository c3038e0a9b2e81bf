#include "runtime/shrink_note.hpp"

#include "runtime/card.hpp"
#include "runtime/membership.hpp"
#include "runtime/messages.hpp"

namespace ringway {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShrinkNote, ballot, card, decision, has_quit)

std::string ShrinkNote::serialize() const { return encode(*this); }

ShrinkNote ShrinkNote::parse(std::string_view text, int ranks) {
  try {
    auto note = Json::parse(text).get<ShrinkNote>();
    Card::parse(note.card);
    for (const auto& [member, card] : note.decision) {
      check_rank(member, ranks);
      Card::parse(card);
    }
    return note;
  } catch (const std::exception&) {
    throw Error(ErrorCode::mismatch, "cannot shrink: a peer's message is garbled");
  }
}

}  // namespace ringway
