// Where rank 0 waits for the others at start-up, and how they get there.
#pragma once

#include "runtime/membership.hpp"
#include "runtime/settings.hpp"
#include "transport/gate.hpp"

namespace ringway {

/// Rank 0's side.
Gate open_meeting_point(const Membership& membership, const Settings& settings);
/// Tries until rank 0 listens, and returns a proven connection.
FileDescriptor reach_meeting_point(const Membership& membership, const Settings& settings);

/// Rank 0's address, if all ranks are sure to take it for the same one. A name may stand for
/// another address on each host, often for a loopback address on its own; rank 0 then listens
/// everywhere.
std::optional<Address> fixed_address(const Membership& membership);

}  // namespace ringway
