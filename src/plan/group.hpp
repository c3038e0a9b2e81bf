// The ranks that run one collective together, and their task.
#pragma once

#include <vector>

#include "plan/job.hpp"
#include "schedule/algorithms.hpp"

namespace ringway::plan {

/// A group's part of a host.
struct HostPart {
  int host;
  const fabric::IntraHost* intra_host;
  int first_rank;
  std::vector<int> locals;  ///< Which of the host's ranks, or GPUs.
};
using Group = std::vector<HostPart>;

/// With an end for each rank, which uses its GPU's own net.
std::vector<simulate::RouteEnd> ends_of(const Group& group);

/// Makes the tasks of algorithms that the library does not run.
class Model {
 public:
  virtual ~Model() = default;
  [[nodiscard]] virtual simulate::Operation task(simulate::Network& network, const Group& group,
                                                 const Job& job, Algorithm algorithm) const = 0;
};

/// How many slices of at most `longest` make `bytes`.
int count_slices(double bytes, double longest);

}  // namespace ringway::plan
