#pragma once

#include <map>
#include <string>

#include "federation/server.hpp"

namespace ringway::federation {

using Merges = std::map<std::string, NamedMerge>;

/// Serves the parties' calls until all have left, or throws a `DetailedError`.
void serve_calls(Server& server, const Merges& merges, std::size_t payload_limit);

}  // namespace ringway::federation
