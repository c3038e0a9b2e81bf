// What start-up needs to know about the processor and the kernel.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace ringway::os {

/// Equal for processes under one running kernel.
std::string kernel_identity();
/// Equal for processes of one kernel that can hand each other memory.
std::string memory_identity();

/// The processors that this thread may run on.
std::vector<int> allowed_cpus();
/// Whether ranks with these sets of processors, all on one machine, must take turns on one.
bool are_oversubscribed(std::span<const std::vector<int>> cpus_of_ranks);

/// The size of a core's second-level cache.
std::size_t core_cache_bytes();
/// How much of the last-level cache one of `ranks` ranks on this machine can count on.
std::size_t shared_cache_bytes(std::size_t ranks);

}  // namespace ringway::os
