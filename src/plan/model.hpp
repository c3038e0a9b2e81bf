// A model tells the planner how a collective library behaves: which algorithms it has, which of
// them it would choose, and which messages they send.
//
// There are two models. `library_model()` is Ringway's own. `nccl::model()` is linked only into the
// command, so the library carries nothing of NCCL's.
#pragma once

#include <vector>

#include "plan/group.hpp"

namespace ringway::plan {

class Model {
 public:
  virtual ~Model() = default;

  /// Returns what `automatic` stands for. If there are several algorithms, the fastest is taken.
  [[nodiscard]] virtual std::vector<Algorithm> default_algorithms(const fabric::Cluster& cluster,
                                                                  const Job& job) const = 0;
  /// Returns the algorithms that the job's hosts can run and that may be the fastest.
  [[nodiscard]] virtual std::vector<Algorithm> candidate_algorithms(const fabric::Cluster& cluster,
                                                                    const Job& job) const = 0;
  /// Returns `algorithm` if the model has it, and otherwise the most similar one that it has. A
  /// cluster file may name any algorithm for a background collective.
  [[nodiscard]] virtual Algorithm closest_algorithm(Algorithm algorithm) const = 0;
  /// Returns the operation of one group of the job, without a name. Throws if the job's algorithm
  /// does not suit its collective or its hosts.
  [[nodiscard]] virtual simulate::Operation operation(simulate::Network& network, const Job& job,
                                                      const Group& group) const = 0;
};

/// Returns the job's algorithm, or the defaults of its model if the algorithm is `automatic`.
inline std::vector<Algorithm> algorithms_to_run(const fabric::Cluster& cluster, const Job& job) {
  if (job.algorithm != Algorithm::automatic) return {job.algorithm};
  return job.model->default_algorithms(cluster, job);
}

}  // namespace ringway::plan
