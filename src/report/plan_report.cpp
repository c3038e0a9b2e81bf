#include "report/plan_report.hpp"

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "report/outcome.hpp"
#include "report/prose.hpp"

namespace ringway {
namespace {

double gain_of(const plan::Plan& plan) {
  return plan.best.outcome.seconds > 0 ? plan.given.outcome.seconds / plan.best.outcome.seconds : 1;
}

std::string advice(const PlanReport& report) {
  const plan::Plan& plan = report.plan;
  const bool reorders = plan.order != report.job.order;
  const bool changes_way = plan.best.way != plan.given.way;
  if (!reorders && !changes_way) {
    const bool is_at_bound = plan.given.outcome.seconds <= plan::kLeastGain * report.bound.seconds;
    return is_at_bound ? "Nothing to gain: it runs at the bound.\n"
                       : "Nothing to gain: no order or algorithm that was tried is faster.\n";
  }
  constexpr std::size_t kLongestOrder = 300;
  const std::string order = fold_names(host_names(report.network->cluster(), plan.order));
  return fmt::format(
      "{:.2f} times as fast {}{}\n", gain_of(plan),
      changes_way ? fmt::format("by {}, ", name_of(plan.best.way)) : "",
      reorders ? "in this order (--hostfile writes it):\n  " + shortened(order, kLongestOrder)
               : "in the same order.");
}

}  // namespace

std::string PlanReport::table() const {
  const auto row = [&](const char* label, const plan::Result& result) {
    return Rows::value_type{label, std::string(name_of(result.way)),
                            format_seconds(result.outcome.seconds),
                            fmt::format("{:.4g}", busbw(job, result.outcome.seconds)),
                            describe_limit(*network, result.outcome)};
  };
  std::string text = describe(job) + "\n" + advice(*this) + "\n";
  text += columns({{"", "algorithm", "time", "busbw GB/s", "limited by"},
                   row("given", plan.given),
                   row("planned", plan.best),
                   {"bound", "any", format_seconds(bound.seconds),
                    fmt::format("{:.4g}", busbw(job, bound.seconds)), bound.cut}},
                  "<<>><");
  std::vector<std::string> tried;
  tried.reserve(plan.attempts.size());
  for (const auto [way, seconds] : plan.attempts)
    tried.push_back(fmt::format("{} {}", name_of(way), format_seconds(seconds)));
  if (tried.size() > 1)
    text += '\n' + wrapped(fmt::format("{}.", fmt::join(tried, ", ")), "Tried: ");
  return text + section("Assumptions", network->cluster().assumptions);
}

std::string PlanReport::json() const {
  Json tried = Json::array();
  for (const auto [way, seconds] : plan.attempts)
    tried.push_back({{"algorithm", name_of(way)}, {"seconds", seconds}});
  Json whole = job_json(job);
  whole.update({{"algorithm", name_of(plan.best.way)},
                {"seconds", plan.best.outcome.seconds},
                {"busbw", busbw(job, plan.best.outcome.seconds)},
                {"bottleneck", bottleneck_json(*network, plan.best.outcome)},
                {"given_algorithm", name_of(plan.given.way)},
                {"given_seconds", plan.given.outcome.seconds},
                {"given_bottleneck", bottleneck_json(*network, plan.given.outcome)},
                {"gain", gain_of(plan)},
                {"bound_seconds", bound.seconds},
                {"bound_cut", bound.cut},
                {"tried", tried},
                {"order", host_names(network->cluster(), plan.order)},
                {"assumptions", network->cluster().assumptions}});
  return printed(whole);
}

std::string PlanReport::host_file(HostFile kind) const {
  std::string text;
  for (const auto [host, ranks] : plan.order) {
    const std::string& name = network->cluster().hosts[host].name;
    if (kind == HostFile::open_mpi) text += fmt::format("{} slots={}\n", name, ranks);
    for (int rank = 0; kind == HostFile::slurm && rank < ranks; ++rank) text += name + "\n";
  }
  return text;
}

}  // namespace ringway
