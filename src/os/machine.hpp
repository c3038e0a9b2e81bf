// The identity of this machine, and the sizes of its caches.
#pragma once

#include <cstddef>
#include <string>

namespace ringway::os {

std::string host_name();
/// The result is equal for all processes under one running kernel, in whichever container.
std::string kernel_identity();
/// Under one kernel, the result is equal for processes that can pass each other a shared file: they
/// have the same network namespace and the same user.
std::string memory_identity();

/// Returns the size of one core's L2 cache.
std::size_t core_cache_bytes();
/// Returns how much of the L3 cache each rank can expect to have, with `ranks` on this machine.
std::size_t shared_cache_bytes(std::size_t ranks);

}  // namespace ringway::os
