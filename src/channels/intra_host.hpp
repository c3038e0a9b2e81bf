// Converts a machine and its channels to the simulator's model of the inside of a host.
#pragma once

#include "fabric/intra_host.hpp"
#include "topology/machine.hpp"

namespace ringway::channels {

/// Searches the machine's channels. Throws if some of its GPUs reach each other only by the
/// network.
fabric::IntraHost intra_host_of(const topology::Machine& machine);

/// Loads the machine first. This function is a `fabric::IntraHostLoader`.
std::shared_ptr<const fabric::IntraHost> load_intra_host(const fabric::IntraHostRequest& request);

}  // namespace ringway::channels
