#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace ringway::report {

using Json = nlohmann::ordered_json;

inline std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ringway::report
