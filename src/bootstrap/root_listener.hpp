// Rank 0's side of the bootstrap: it collects the join requests and replies to them.
#pragma once

#include <vector>

#include "bootstrap/peer_info.hpp"
#include "bootstrap/settings.hpp"
#include "transport/acceptor.hpp"

namespace ringway::bootstrap {

/// Waits for the other ranks, sends them all peer infos, and returns those, indexed by rank. If a
/// rank is missing, joins twice or has other settings, this sends the error and throws it instead.
std::vector<PeerInfo> serve_as_root(transport::Acceptor acceptor, int size,
                                    const Settings& settings, const PeerInfo& own);

}  // namespace ringway::bootstrap
