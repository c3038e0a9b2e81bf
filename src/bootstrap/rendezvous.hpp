#pragma once

#include "bootstrap/membership.hpp"
#include "bootstrap/peer_info.hpp"

namespace ringway::bootstrap {

/// Each rank brings its card to rank 0, and gets all the cards or the reason why not. Unless the
/// settings list interfaces, a rank listens on the one through which it reached rank 0.
JoinResult join_job(const Membership& membership, const Settings& settings);

}  // namespace ringway::bootstrap
