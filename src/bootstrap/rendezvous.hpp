// The bootstrap: how the processes of a job find each other and exchange their peer infos.
//
//  1. Each process learns its rank, the job's size and rank 0's host from its launcher or its
//     caller (membership.hpp), and reads its settings (settings.hpp).
//  2. Rank 0 opens the root listener. Every other rank connects to it, retrying until the timeout,
//     and both ends authenticate (root_address.hpp).
//  3. Each rank opens its own `Endpoint`. Unless the settings list interfaces, it listens on the
//     interface through which it reached rank 0. It then sends rank 0 a `JoinRequest` with its
//     `PeerInfo` and the settings that all ranks must have in common.
//  4. Rank 0 checks the requests (join_table.hpp). It replies to each rank with all peer infos, or
//     with one error that names the ranks at fault (root_listener.hpp).
//
// The root listener and its connections are then closed. From there on ranks connect to each other
// directly, and rank 0 has no special role. Users' messages call this phase "start-up".
#pragma once

#include "bootstrap/endpoint.hpp"
#include "bootstrap/membership.hpp"

namespace ringway::bootstrap {

/// Blocks until all ranks have joined, or throws.
JoinResult join_job(const Membership& membership, const Settings& settings);

}  // namespace ringway::bootstrap
