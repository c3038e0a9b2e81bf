#pragma once

#include "fabric/inside.hpp"
#include "topology/machine.hpp"

namespace ringway::channels {

/// Searches the machine's channels.
fabric::Inside inside_of(const topology::Machine& machine);

/// Reads a machine and searches its channels. It is a `fabric::InsideLoader`.
std::shared_ptr<const fabric::Inside> load_inside(const fabric::InsideRequest& request);

}  // namespace ringway::channels
