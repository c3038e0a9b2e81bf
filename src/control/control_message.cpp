#include "control/control_message.hpp"

#include <bit>
#include <stdexcept>

#include "bootstrap/json_messages.hpp"
#include "bootstrap/settings.hpp"

namespace ringway::control {
namespace {

constexpr int kMaxLanes = 2 * bootstrap::kMaxConnections;

int within(int number, int lowest, int end) {
  if (number < lowest || number >= end) throw std::out_of_range("a control message");
  return number;
}

}  // namespace

std::string Greeting::serialize() const {
  return bootstrap::encode({{"from", from}, {"lane", lane}});
}

Greeting Greeting::parse(std::string_view text, int ranks) {
  const bootstrap::Json greeting = bootstrap::Json::parse(text);
  return {within(greeting.at("from"), 0, ranks),
          within(greeting.at("lane"), kForMessages, kMaxLanes)};
}

std::string ControlMessage::serialize() const {
  bootstrap::Json message =
      failure ? bootstrap::failure_as_json(*failure) : bootstrap::Json::object();
  if (question) message["question"] = *question;
  if (answer) {
    message["answer"] = {answer->sequence, answer->entered, answer->held_up_by, answer->stage};
    if (answer->signature)
      message["signature"] = std::bit_cast<bootstrap::SignatureWords>(*answer->signature);
  }
  if (lanes > 0) message["lanes"] = lanes;
  if (missed >= 0) message["missed"] = missed;
  if (!note.empty()) message["note"] = note;
  return bootstrap::encode(message);
}

ControlMessage ControlMessage::parse(std::string_view text, int ranks) {
  const bootstrap::Json message = bootstrap::Json::parse(text);
  ControlMessage parsed;
  if (message.contains("failure")) {
    for (const int rank : parsed.failure.emplace(bootstrap::decode_failure(message)).ranks())
      within(rank, 0, ranks);
  }
  if (message.contains("question")) parsed.question = message.at("question").get<std::uint32_t>();
  if (message.contains("answer")) {
    const bootstrap::Json& words = message.at("answer");
    Answer& answer = parsed.answer.emplace(Answer{words.at(0), words.at(1), std::nullopt,
                                                  within(words.at(2), -1, ranks), words.at(3)});
    if (message.contains("signature")) {
      answer.signature =
          std::bit_cast<call::Signature>(message.at("signature").get<bootstrap::SignatureWords>());
    }
  }
  parsed.lanes = within(message.value("lanes", 0), 0, kMaxLanes);
  parsed.missed = within(message.value("missed", -1), -1, ranks);
  parsed.note = message.value("note", "");
  return parsed;
}

}  // namespace ringway::control
