#pragma once

#include "fabric/intra_host.hpp"
#include "topology/machine.hpp"

namespace ringway::channels {

/// Searches the machine's channels.
fabric::IntraHost intra_host_of(const topology::Machine& machine);

/// Reads a machine and searches its channels. It is a `fabric::IntraHostLoader`.
std::shared_ptr<const fabric::IntraHost> load_intra_host(const fabric::IntraHostRequest& request);

}  // namespace ringway::channels
