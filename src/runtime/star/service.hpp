#pragma once

#include <map>
#include <string>

#include "runtime/star/hub.hpp"

namespace ringway::star {

using Merges = std::map<std::string, NamedMerge>;

/// Serves the parties' calls until all have left, or throws a `Fault`.
void serve_calls(Hub& hub, const Merges& merges, std::size_t payload_limit);

}  // namespace ringway::star
