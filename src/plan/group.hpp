// The ranks that run one collective together, and their task.
#pragma once

#include <vector>

#include "plan/job.hpp"
#include "schedule/algorithms.hpp"

namespace ringway::plan {

/// A group's part of a host.
struct Site {
  int host;
  const fabric::Inside* inside;
  int first_rank;
  std::vector<int> locals;  ///< Which of the host's ranks, or GPUs.
};
using Group = std::vector<Site>;

/// With an end for each rank, which uses its GPU's own net.
std::vector<simulate::End> ends_of(const Group& group);

/// For `ring`, `double_tree`, `nvls` and `in_switch`.
simulate::Task nccl_task(simulate::Network& network, const Group& group, const Job& job, Way way);

/// How many slices of at most `longest` make `bytes`.
int count_slices(double bytes, double longest);

}  // namespace ringway::plan
