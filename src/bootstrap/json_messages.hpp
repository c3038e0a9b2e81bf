// This header has what the messages of the bootstrap, the control plane and the federation have in
// common. Each message is a JSON object, and its keys are part of the protocol.
#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ringway/error.hpp>

namespace ringway::bootstrap {

using Json = nlohmann::json;

/// The protocol calls a serialized `PeerInfo` a card.
inline constexpr const char* kPeerInfoKey = "card";
inline constexpr const char* kPeerInfosKey = "cards";

/// Invalid UTF-8 is replaced and does not throw, because host names and reasons come from users.
inline std::string encode(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline Json failure_as_json(const Error& error) {
  return {{"failure", error.what()},
          {"code", error.code()},
          {"ranks", std::vector(error.ranks().begin(), error.ranks().end())}};
}

inline std::string encode_failure(const Error& error) { return encode(failure_as_json(error)); }

inline Error decode_failure(const Json& message) {
  return {message.at("code").get<ErrorCode>(), message.at("failure").get<std::string>(),
          message.at("ranks").get<std::vector<int>>()};
}

}  // namespace ringway::bootstrap
