#include "nccl/model.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "nccl/operation.hpp"
#include "schedule/direct.hpp"

namespace ringway::nccl {
namespace {

/// NVLS works with two GPUs in a host, but is considered only for more.
constexpr std::size_t kMinGpusToChooseNvls = 3;

/// Returns whether the job's defaults, and its ring, are NCCL's. A collective that is always direct
/// has the same schedule in both libraries.
bool runs_on_nccl(const fabric::Cluster& cluster, const plan::Job& job) {
  return (job.channels > 0 || plan::has_gpus(cluster, job)) &&
         !schedule::is_always_direct(job.collective);
}

/// On GPUs, "tree" means NCCL's double tree, and a background collective's default is the ring.
Algorithm resolve_algorithm(const fabric::Cluster& cluster, const plan::Job& job) {
  if (!plan::has_gpus(cluster, job)) return job.algorithm;
  if (job.algorithm == Algorithm::automatic) return Algorithm::ring;
  const bool is_double_tree =
      job.algorithm == Algorithm::tree && job.collective == Collective::all_reduce;
  return is_double_tree ? kDoubleTree : job.algorithm;
}

class NcclModel final : public plan::Model {
 public:
  /// The model takes NCCL to choose the fastest of its algorithms.
  [[nodiscard]] std::vector<Algorithm> default_algorithms(const fabric::Cluster& cluster,
                                                          const plan::Job& job) const override {
    return runs_on_nccl(cluster, job) ? candidate_algorithms(cluster, job)
                                      : plan::library_model().default_algorithms(cluster, job);
  }

  /// `kInSwitch` is never a candidate, because a cluster does not say whether its switches reduce.
  [[nodiscard]] std::vector<Algorithm> candidate_algorithms(const fabric::Cluster& cluster,
                                                            const plan::Job& job) const override {
    if (!runs_on_nccl(cluster, job))
      return plan::library_model().candidate_algorithms(cluster, job);
    std::vector algorithms{Algorithm::ring};
    if (job.collective != Collective::all_reduce) return algorithms;
    algorithms.push_back(plan::has_gpus(cluster, job) ? Algorithm::tree : kDoubleTree);
    if (supports_nvls(plan::group_of(cluster, job, 0), kMinGpusToChooseNvls))
      algorithms.push_back(kNvls);
    return algorithms;
  }

  [[nodiscard]] Algorithm closest_algorithm(Algorithm algorithm) const override {
    return algorithm;
  }

  [[nodiscard]] simulate::Operation operation(simulate::Network& network, const plan::Job& job,
                                              const plan::Group& group) const override {
    const Algorithm algorithm = resolve_algorithm(network.cluster(), job);
    const bool is_nccl_ring = algorithm == Algorithm::ring && runs_on_nccl(network.cluster(), job);
    if (is_nccl_ring || is_nccl_only(algorithm))
      return make_operation(network, job, group, algorithm);
    if (job.channels > 0)
      throw_invalid("only NCCL's ring, double-tree, nvls and in-switch have channels");
    simulate::Operation made = plan::library_model().operation(network, job, group);
    if (plan::has_gpus(network.cluster(), job) && schedule::is_always_direct(job.collective)) {
      // NCCL has neither the library's slices nor its TCP connections.
      made.slices = made.strands = 1;
      made.flows = std::max(1, network.routing().flows);
      made.window.reset();
    }
    return made;
  }
};

}  // namespace

const plan::Model& model() {
  static const NcclModel kModel;
  return kModel;
}

}  // namespace ringway::nccl
