// Start-up and control messages are JSON objects.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ringway/error.hpp>

namespace ringway::bootstrap {

using Json = nlohmann::json;
/// A `Signature`, as a message carries it.
using SignatureWords = std::array<std::uint64_t, 3>;

/// Host names and reasons come from users, and need not be valid UTF-8.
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
