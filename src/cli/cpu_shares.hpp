#pragma once

#include <sched.h>

#include <array>
#include <vector>

namespace ringway::cli {

using CpuSet = std::array<cpu_set_t, 8>;  ///< As many processors as Linux supports.

/// Divides the processors that this process may use along the lines of sockets and caches. With
/// more ranks than processors, some get the same one.
std::vector<CpuSet> share_out_cpus(int ranks);

void run_on(const CpuSet& cpus);

}  // namespace ringway::cli
