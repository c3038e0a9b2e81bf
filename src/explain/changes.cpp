#include "explain/changes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "plan/planner.hpp"

namespace ringway::explain {
namespace {

/// Less is within the error of the expected figures.
constexpr double kMinGain = 1.15;
constexpr std::size_t kEffort = 2'000'000;

Suspect other_algorithm(const Judgement& judgement, const Curve& faster) {
  const std::size_t bytes = judgement.points.back().bytes;
  Suspect change{
      .cause = Cause::algorithm,
      .title = fmt::format("The figure is that of {}, and {} would be faster",
                           name_of(judgement.curves.front().algorithm), name_of(faster.algorithm)),
      .evidence = fmt::format("It should reach {:.3g} GB/s.",
                              judgement.busbw(bytes, faster.seconds(bytes))),
      .confirm = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING <test> names the algorithm",
      .change =
          fmt::format("Try NCCL_ALGO={}.", faster.algorithm == Algorithm::tree ? "Tree" : "Ring"),
      .gain = judgement.points.back().seconds / faster.seconds(bytes)};
  if (faster.algorithm == kNvls) {
    change.quote = judgement.run->info.no_nvls_line;
    change.change = "Unset NCCL_ALGO and NCCL_NVLS_ENABLE, with NCCL 2.18 or later.";
  }
  return change;
}

void add_fabric_changes(std::vector<Suspect>& changes, const Scene& scene,
                        const std::string& file) {
  fabric::Cluster cluster = scene.site.cluster;
  const auto run = [&](const auto& how) {
    simulate::Network network(cluster, {});
    return how(network);
  };
  const plan::Plan plan =
      run([&](auto& network) { return plan::make_plan(network, scene.job, kQuick, kEffort); });
  const double given = plan.given.outcome.seconds;
  std::vector<std::string> names;
  names.reserve(plan.order.size());
  for (const plan::JobHost& member : plan.order) names.push_back(cluster.hosts[member.host].name);
  changes.push_back(
      {.cause = Cause::host_order,
       .title = "The order of the hosts ignores the switches",
       .evidence = fmt::format("Better is {}.", shortened(fold_names(names), 60)),
       .change = fmt::format("Write it with `ringway plan {} ... --hostfile FILE`.", file),
       .gain = given / plan.best.outcome.seconds});
  if (cluster.background_flows.empty() && cluster.background_collectives.empty()) return;
  cluster.background_flows.clear();
  cluster.background_collectives.clear();
  changes.push_back({.cause = Cause::background_traffic,
                     .title = "The cluster's other traffic shares the cut",
                     .evidence = "",
                     .change = "Move it to other links or another time.",
                     .gain = given / run([&](auto& network) {
                                       return plan::run(network, scene.job, kQuick);
                                     }).outcome.seconds});
}

}  // namespace

std::vector<Suspect> find_changes(const Judgement& judgement, const Overrides& given) {
  std::vector<Suspect> changes;
  if (judgement.curves.empty() || judgement.verdict == Verdict::unknown) return changes;
  const std::size_t bytes = judgement.points.back().bytes;
  const auto fastest = std::ranges::min_element(
      judgement.faster, {}, [&](const Curve& curve) { return curve.seconds(bytes); });
  if (judgement.verdict == Verdict::healthy && fastest != judgement.faster.end() &&
      fastest->seconds(bytes) * kMinGain < judgement.curves.front().seconds(bytes)) {
    changes.push_back(other_algorithm(judgement, *fastest));
  }
  const Scene& scene = *judgement.curves.front().scene;
  if (given.cluster != nullptr && scene.job.order.size() > 1 &&
      scene.job.collective != Collective::send)
    add_fabric_changes(changes, scene, given.cluster->name);
  std::erase_if(changes, [](const Suspect& change) { return change.gain < kMinGain; });
  std::ranges::stable_sort(changes, std::greater{}, &Suspect::gain);
  return changes;
}

}  // namespace ringway::explain
