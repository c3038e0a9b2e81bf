#include "control/control_message.hpp"

#include <bit>
#include <stdexcept>

#include "bootstrap/json_messages.hpp"
#include "bootstrap/settings.hpp"

namespace ringway::control {
namespace {

using bootstrap::Json;

// These JSON keys belong to the protocol, so they keep names that the code no longer uses.
constexpr const char* kIndexKey = "lane";
constexpr const char* kQueryKey = "question";
constexpr const char* kStatusKey = "answer";
constexpr const char* kDataConnectionsKey = "lanes";
constexpr const char* kFirstLostKey = "missed";
constexpr const char* kBallotKey = "note";
constexpr const char* kCircuitKey = "use";

/// The number of connections is rounded up to a multiple of the routes, but stays below this.
constexpr int kConnectionsLimit = 2 * bootstrap::kMaxConnections;

/// Returns `number` if it lies in [begin, end).
int checked(int number, int begin, int end) {
  if (number < begin || number >= end) {
    throw std::out_of_range("a number in a control message is out of range");
  }
  return number;
}

void write_circuit(Json& json, Circuit circuit) {
  if (circuit != Circuit::collectives) json[kCircuitKey] = circuit;
}

Circuit read_circuit(const Json& json) {
  return static_cast<Circuit>(checked(json.value(kCircuitKey, 0), 0, kCircuits));
}

}  // namespace

std::string Greeting::serialize() const {
  Json json{{"from", from}, {kIndexKey, index}};
  write_circuit(json, circuit);
  return bootstrap::encode(json);
}

Greeting Greeting::parse(std::string_view text, int ranks) {
  const Json json = Json::parse(text);
  return {checked(json.at("from"), 0, ranks),
          checked(json.at(kIndexKey), kControl, kConnectionsLimit), read_circuit(json)};
}

std::string ControlMessage::serialize() const {
  Json json = failure ? bootstrap::failure_as_json(*failure) : Json::object();
  if (query) json[kQueryKey] = *query;
  if (status) {
    json[kStatusKey] = {status->sequence, status->entered, status->held_up_by, status->stage};
    if (status->signature) {
      json["signature"] = status->signature->words();
    }
    if (status->tally) json["tally"] = {status->tally->sent, status->tally->receivable};
  }
  if (data_connections > 0) json[kDataConnectionsKey] = data_connections;
  if (first_lost >= 0) json[kFirstLostKey] = first_lost;
  if (!ballot.empty()) json[kBallotKey] = ballot;
  if (!ucx.empty()) json["ucx"] = ucx;
  write_circuit(json, circuit);
  return bootstrap::encode(json);
}

ControlMessage ControlMessage::parse(std::string_view text, int ranks) {
  const Json json = Json::parse(text);
  ControlMessage message;
  if (json.contains("failure")) {
    const Error& failure = message.failure.emplace(bootstrap::decode_failure(json));
    for (const int rank : failure.ranks()) checked(rank, 0, ranks);
  }
  if (json.contains(kQueryKey)) message.query = json.at(kQueryKey).get<std::uint32_t>();
  if (json.contains(kStatusKey)) {
    const Json& fields = json.at(kStatusKey);
    CallStatus status{.sequence = fields.at(0),
                      .entered = fields.at(1),
                      .held_up_by = checked(fields.at(2), -1, ranks),
                      .stage = fields.at(3)};
    if (json.contains("signature")) {
      status.signature =
          std::bit_cast<call::Signature>(json.at("signature").get<call::Signature::Words>());
    }
    if (json.contains("tally")) status.tally = {json.at("tally").at(0), json.at("tally").at(1)};
    message.status = status;
  }
  message.data_connections = checked(json.value(kDataConnectionsKey, 0), 0, kConnectionsLimit);
  message.first_lost = checked(json.value(kFirstLostKey, -1), -1, ranks);
  message.ballot = json.value(kBallotKey, "");
  message.ucx = json.value("ucx", "");
  message.circuit = read_circuit(json);
  return message;
}

}  // namespace ringway::control
