#include "runtime/control_message.hpp"

#include <bit>
#include <stdexcept>

#include "runtime/messages.hpp"
#include "runtime/settings.hpp"

namespace ringway {
namespace {

constexpr int kMostLanes = 2 * kMostConnections;

int within(int number, int lowest, int end) {
  if (number < lowest || number >= end) throw std::out_of_range("a control message");
  return number;
}

}  // namespace

std::string Greeting::serialize() const { return encode({{"from", from}, {"lane", lane}}); }

Greeting Greeting::parse(std::string_view text, int ranks) {
  const Json greeting = Json::parse(text);
  return {within(greeting.at("from"), 0, ranks),
          within(greeting.at("lane"), kForMessages, kMostLanes)};
}

std::string ControlMessage::serialize() const {
  Json message = failure ? failure_as_json(*failure) : Json::object();
  if (question) message["question"] = *question;
  if (answer) {
    message["answer"] = {answer->sequence, answer->entered, answer->held_up_by, answer->stage};
    if (answer->signature) message["signature"] = std::bit_cast<SignatureWords>(*answer->signature);
  }
  if (lanes > 0) message["lanes"] = lanes;
  if (missed >= 0) message["missed"] = missed;
  if (!note.empty()) message["note"] = note;
  return encode(message);
}

ControlMessage ControlMessage::parse(std::string_view text, int ranks) {
  const Json message = Json::parse(text);
  ControlMessage parsed;
  if (message.contains("failure")) {
    for (const int rank : parsed.failure.emplace(decode_failure(message)).ranks())
      within(rank, 0, ranks);
  }
  if (message.contains("question")) parsed.question = message.at("question").get<std::uint32_t>();
  if (message.contains("answer")) {
    const Json& words = message.at("answer");
    Answer& answer = parsed.answer.emplace(Answer{words.at(0), words.at(1), std::nullopt,
                                                  within(words.at(2), -1, ranks), words.at(3)});
    if (message.contains("signature")) {
      answer.signature = std::bit_cast<Signature>(message.at("signature").get<SignatureWords>());
    }
  }
  parsed.lanes = within(message.value("lanes", 0), 0, kMostLanes);
  parsed.missed = within(message.value("missed", -1), -1, ranks);
  parsed.note = message.value("note", "");
  return parsed;
}

}  // namespace ringway
