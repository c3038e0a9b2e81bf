// Chooses the CPUs to which the launcher binds each rank.
#pragma once

#include <vector>

namespace ringway::cli {

/// Divides the CPUs that this process may use into one set for each rank, along the boundaries of
/// sockets and caches. With more ranks than CPUs, several ranks get the same CPU.
std::vector<std::vector<int>> distribute_cpus(int ranks);

}  // namespace ringway::cli
