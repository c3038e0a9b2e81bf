#include "cli/cpu_shares.hpp"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>

#include <climits>
#include <memory>

#include "base/errors.hpp"

namespace ringway::cli {

std::vector<CpuSet> share_out_cpus(int ranks) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_errno("look at the processors");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology,
                                                                          hwloc_topology_destroy);
  hwloc_topology_set_flags(
      topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  if (hwloc_topology_load(topology) != 0) throw_errno("look at the processors");

  hwloc_obj_t machine = hwloc_get_root_obj(topology);
  std::vector<hwloc_cpuset_t> sets(ranks);
  hwloc_distrib(topology, &machine, 1, sets.data(), ranks, INT_MAX, 0);
  std::vector<CpuSet> shares(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    hwloc_cpuset_to_glibc_sched_affinity(topology, sets[rank], shares[rank].data(), sizeof(CpuSet));
    hwloc_bitmap_free(sets[rank]);
  }
  return shares;
}

void run_on(const CpuSet& cpus) {
  if (sched_setaffinity(0, sizeof cpus, cpus.data()) != 0) throw_errno("bind a rank to processors");
}

}  // namespace ringway::cli
