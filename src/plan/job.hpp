// A collective on some hosts of a cluster, and the tasks that simulate it.
#pragma once

#include <string>
#include <vector>

#include "base/names.hpp"
#include "simulate/simulation.hpp"

namespace ringway::plan {

class Model;

struct JobHost {
  int host;
  int ranks;
  bool operator==(const JobHost&) const = default;
};
/// Ranks are numbered host by host, and rank 0 is the root.
using HostOrder = std::vector<JobHost>;

/// With the ranks that the cluster gives them. Throws unless each has some, is listed once, and can
/// be reached.
HostOrder host_order_of(const fabric::Cluster& cluster, const std::vector<int>& hosts);

struct Job {
  Collective collective = Collective::all_reduce;
  std::size_t bytes = 0;  ///< As nccl-tests counts them.
  HostOrder order{};
  Algorithm algorithm = Algorithm::automatic;
  int groups = 1;               ///< They run at once. Rank r is in group r modulo this.
  int channels = 0;             ///< Of NCCL's schedules; 0 leaves it to the hosts.
  std::size_t chunk_bytes = 0;  ///< A pipeline's largest message; 0 leaves it to the algorithm.
  double widening = 1;          ///< Of partial results, in the library's schedules.
  bool shares_memory = true;
  /// The model simulates NCCL's algorithms. Without one, only the library's can be simulated.
  const Model* model = nullptr;

  [[nodiscard]] int ranks() const;
};

bool has_gpus(const fabric::Cluster& cluster, const Job& job);

/// The job's groups, and then the cluster's rivals. Throws if the way does not suit the job.
std::vector<simulate::Operation> operations_of(simulate::Network& network, const Job& job);

/// The ways that may be the fastest for the job, of those that its hosts can run.
std::vector<Algorithm> candidate_algorithms(const fabric::Cluster& cluster, const Job& job);

struct Result {
  Algorithm algorithm;  ///< Never `automatic`.
  simulate::Outcome outcome;
};

/// An automatic way is the library's own choice, or on GPUs the fastest of NCCL's.
Result run(simulate::Network& network, const Job& job,
           const simulate::SimulationOptions& options = {});

}  // namespace ringway::plan
