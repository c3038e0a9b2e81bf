// The JSON type of all reports. It keeps keys in the order in which they were added.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace ringway::report {

using Json = nlohmann::ordered_json;

/// Returns indented JSON with a final newline. Invalid UTF-8 becomes U+FFFD.
inline std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Returns the JSON on one line, for results with large matrices.
inline std::string printed_compactly(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ringway::report
