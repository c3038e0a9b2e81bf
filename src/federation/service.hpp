// The coordinator's second phase: it serves the parties' calls.
//
// The coordinator validates everything that a party sends. It sends a party only results, and error
// texts that contain no party's data.
#pragma once

#include <map>
#include <string>

#include "federation/server.hpp"

namespace ringway::federation {

using Merges = std::map<std::string, NamedMerge>;

/// Serves the parties' calls until all have left, or throws a `DetailedError`.
void serve_calls(Server& server, const Merges& merges, std::size_t payload_limit);

}  // namespace ringway::federation
