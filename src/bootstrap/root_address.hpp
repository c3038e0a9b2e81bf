// Where rank 0 waits for the others at start-up, and how they get there.
#pragma once

#include "bootstrap/membership.hpp"
#include "bootstrap/settings.hpp"
#include "transport/acceptor.hpp"

namespace ringway::bootstrap {

/// Rank 0's side.
transport::Acceptor listen_as_root(const Membership& membership, const Settings& settings);
/// Tries until rank 0 listens, and returns a proven connection.
os::FileDescriptor connect_to_root(const Membership& membership, const Settings& settings);

/// Rank 0's address, if all ranks are sure to take it for the same one. A name may stand for
/// another address on each host, often for a loopback address on its own; rank 0 then listens
/// everywhere.
std::optional<os::Address> fixed_address(const Membership& membership);

}  // namespace ringway::bootstrap
