// The model of Ringway's own algorithms. It makes the same choices and the same schedules as a
// running communicator. These schedules have one channel, so the model ignores `Job::channels`.
#include <bit>
#include <memory>

#include "base/errors.hpp"
#include "plan/choice.hpp"
#include "plan/model.hpp"
#include "schedule/direct.hpp"

namespace ringway::plan {
namespace {

/// With more ranks than this, a message to every peer is not worth simulating.
constexpr int kMaxDirectRanks = 32;
/// A cluster file does not give the size of a core's second-level cache.
constexpr std::size_t kAssumedCacheBytes = kMiB;

schedule::Placement placement_of(const Group& group) {
  std::vector<int> labels;
  for (const HostPart& part : group)
    labels.insert(labels.end(), part.locals.size(), part.first_rank);
  return schedule::Placement::from_labels(labels);
}

SelectionInputs selection_inputs_of(const schedule::Placement& placement, const Job& job) {
  return {.placement = &placement,
          .shared_memory = job.shares_memory,
          .widens = job.widening > 1,
          .forced = job.algorithm};
}

/// Slices change the time only where some ranks can run ahead of others. That happens in trees and
/// chains, and on a hypercube whose size is not a power of two.
bool is_pipelined(const schedule::Schedule& schedule, schedule::Method method,
                  const schedule::Placement& placement) {
  const bool is_hypercube = method.pattern == Algorithm::halving_doubling ||
                            method.pattern == Algorithm::recursive_doubling;
  const unsigned members = method.two_level ? placement.hosts() : placement.ranks();
  return schedule.shape.max_lag > 0 || has_root(schedule.collective) ||
         (is_hypercube && !std::has_single_bit(members));
}

class LibraryModel final : public Model {
 public:
  [[nodiscard]] std::vector<Algorithm> default_algorithms(const fabric::Cluster& cluster,
                                                          const Job& job) const override {
    if (schedule::is_always_direct(job.collective)) return {Algorithm::direct};
    const schedule::Placement placement = placement_of(group_of(cluster, job, 0));
    const schedule::Method method =
        choose_method(job.collective, job.bytes, selection_inputs_of(placement, job));
    if (method.two_level) return {Algorithm::two_level};
    const bool is_direct =
        method.pattern == Algorithm::one_shot || method.pattern == Algorithm::two_shot;
    return {is_direct ? Algorithm::direct : method.pattern};
  }

  [[nodiscard]] std::vector<Algorithm> candidate_algorithms(const fabric::Cluster& /*cluster*/,
                                                            const Job& job) const override {
    if (schedule::is_always_direct(job.collective)) return {Algorithm::direct};
    std::vector algorithms{Algorithm::ring, Algorithm::halving_doubling, Algorithm::tree};
    if (!has_blocks(job.collective) && !has_root(job.collective))
      algorithms.push_back(Algorithm::recursive_doubling);
    if (job.ranks() / job.groups <= kMaxDirectRanks) algorithms.push_back(Algorithm::direct);
    if (job.shares_memory && job.ranks() > std::ssize(job.order))
      algorithms.push_back(Algorithm::two_level);
    return algorithms;
  }

  /// Every algorithm that the library lacks reduces up a tree and broadcasts down again.
  [[nodiscard]] Algorithm closest_algorithm(Algorithm algorithm) const override {
    return is_nccl_only(algorithm) ? Algorithm::tree : algorithm;
  }

  [[nodiscard]] simulate::Operation operation(simulate::Network& /*network*/, const Job& job,
                                              const Group& group) const override {
    if (is_nccl_only(job.algorithm))
      throw_invalid("the library does not have the algorithm '{}'", name_of(job.algorithm));
    const auto placement = std::make_shared<const schedule::Placement>(placement_of(group));
    const SelectionInputs inputs = selection_inputs_of(*placement, job);
    const schedule::Method method = choose_method(job.collective, job.bytes, inputs);
    simulate::Operation operation{
        .name = "",
        .schedule = schedule::make_schedule(job.collective, method, placement),
        .bytes = static_cast<double>(job.bytes),
        .widening = job.widening,
        .end = [ends = ends_of(group)](int rank, int /*channel*/) { return ends[rank]; }};
    if (is_pipelined(operation.schedule, method, *placement)) {
      const schedule::Shape shape = operation.schedule.shape;
      const std::size_t message_bytes =
          job.chunk_bytes > 0 ? job.chunk_bytes : choose_message_bytes(inputs, kAssumedCacheBytes);
      operation.slices =
          count_slices(operation.bytes * job.widening / shape.pieces,
                       static_cast<double>(schedule::max_chunk_bytes(shape, message_bytes)));
    }
    return operation;
  }
};

}  // namespace

const Model& library_model() {
  static const LibraryModel kModel;
  return kModel;
}

}  // namespace ringway::plan
