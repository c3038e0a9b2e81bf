// A group is the ranks of a job that run one collective together.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// The ranks that a group has on one host.
struct HostPart {
  int host;
  const fabric::IntraHost* intra_host;  ///< This is null for a host without GPUs.
  int first_rank;                       ///< Each group numbers its ranks from 0.
  std::vector<int> locals;              ///< These are indices of the host's ranks or GPUs, sorted.
};
using Group = std::vector<HostPart>;

/// Returns the group with the number `index`, from 0 to `job.groups - 1`.
Group group_of(const fabric::Cluster& cluster, const Job& job, int index);

/// Returns the end of each rank's routes. A GPU uses the net that it prefers.
std::vector<simulate::RouteEnd> ends_of(const Group& group);

}  // namespace ringway::plan
