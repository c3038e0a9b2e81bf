#include "report/plan_report.hpp"

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "report/curves.hpp"
#include "report/json.hpp"
#include "report/outcome.hpp"
#include "report/svg/chart.hpp"
#include "report/svg/simulation_figures.hpp"
#include "report/svg/timeline.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"

namespace ringway::report {
namespace {

const char* why_no_gain(const plan::Plan& plan) {
  return plan.given_reaches_bound()
             ? "Nothing to gain: the job already reaches the lower bound."
             : "Nothing to gain: the planner found no faster algorithm or order of hosts.";
}

std::string order_of(const PlanReport& report, std::size_t longest) {
  return shortened(fold_names(host_names(report.network->cluster(), report.plan.order)), longest);
}

std::string advice(const PlanReport& report) {
  constexpr std::size_t kMaxOrderLength = 300;
  const plan::Plan& plan = report.plan;
  if (!plan.differs_from(report.job)) return fmt::format("{}\n", why_no_gain(plan));
  const std::string text = fmt::format(
      "The plan is {:.2f} times as fast. {} the algorithm {}, and ", plan.speedup(),
      plan.best.algorithm == plan.given.algorithm ? "Keep" : "Use", name_of(plan.best.algorithm));
  if (plan.order == report.job.order) return text + "keep the order of hosts.\n";
  return text + fmt::format(
                    "put the hosts in this order:\n  {}\nTo write this order to a host file, add "
                    "--hostfile OUT.\n",
                    order_of(report, kMaxOrderLength));
}

constexpr std::string_view kComparisonColumns = "<<>><";

Rows comparison(const PlanReport& report) {
  const auto row = [&](const char* label, std::string_view algorithm, double seconds,
                       const std::string& limit) {
    return Rows::value_type{label, std::string(algorithm), format_seconds(seconds),
                            fmt::format("{:.4g}", report.job.busbw(seconds)), limit};
  };
  const auto result_row = [&](const char* label, const plan::Result& result) {
    return row(label, name_of(result.algorithm), result.outcome.seconds,
               describe_limit(*report.network, result.outcome));
  };
  return {{"", "algorithm", "time", "busbw GB/s", "limited by"},
          result_row("given", report.plan.given),
          result_row("planned", report.plan.best),
          row("lower bound", "any", report.plan.bound.seconds, report.plan.bound.cut)};
}

/// Returns an empty text if only one algorithm was tried.
std::string tried_text(const plan::Plan& plan) {
  std::vector<std::string> tried;
  tried.reserve(plan.attempts.size());
  for (const auto [algorithm, seconds] : plan.attempts)
    tried.push_back(fmt::format("{} {}", name_of(algorithm), format_seconds(seconds)));
  return tried.size() > 1 ? fmt::format("{}.", fmt::join(tried, ", ")) : "";
}

html::Banner banner(const PlanReport& report) {
  const plan::Plan& plan = report.plan;
  if (!plan.differs_from(report.job))
    return {plan.given_reaches_bound() ? html::Tone::good : html::Tone::neutral, why_no_gain(plan)};
  return {
      html::Tone::neutral,
      fmt::format("The plan is {:.2f} times as fast: use {} with {} order of hosts", plan.speedup(),
                  name_of(plan.best.algorithm),
                  plan.order == report.job.order ? "the same" : "a new"),
      fmt::format("The time drops from {} to {}. No algorithm or order can take less than {}.",
                  format_seconds(plan.given.outcome.seconds),
                  format_seconds(plan.best.outcome.seconds), format_seconds(plan.bound.seconds))};
}

svg::Timeline time_bars(const PlanReport& report) {
  const auto track = [](const char* name, double seconds) {
    return svg::Track{name, {{0, seconds, name}}, format_seconds(seconds)};
  };
  return {{track("given", report.plan.given.outcome.seconds),
           track("planned", report.plan.best.outcome.seconds),
           track("bound", report.plan.bound.seconds)}};
}

}  // namespace

std::string PlanReport::table() const {
  std::string text = describe(job) + "\n" + advice(*this) + "\n";
  text += columns(comparison(*this), kComparisonColumns);
  if (const std::string tried = tried_text(plan); !tried.empty())
    text += '\n' + wrapped(tried, "Algorithms tried: ");
  return text + section("Assumptions", network->cluster().assumptions);
}

std::string PlanReport::html(const std::vector<plan::Timing>& given,
                             const std::vector<plan::Timing>& planned) const {
  constexpr std::size_t kMaxOrderLength = 2000;
  html::Page page(describe(job, network->cluster()), banner(*this));
  page.section("Given and planned time");
  page.add(svg::draw_timeline(time_bars(*this)));
  page.table(comparison(*this), kComparisonColumns);
  page.facts({{"Order of hosts (--hostfile writes this order to a file)",
               plan.order == job.order ? "" : order_of(*this, kMaxOrderLength)},
              {"Algorithms tried", tried_text(plan)}});
  page.section("The fabric as given");
  page.add(svg::draw_fabric(*network, job, plan.given.outcome));
  if (plan.differs_from(job)) {
    page.section("The fabric as planned");
    page.add(svg::draw_fabric(*network, job, plan.best.outcome));
  }
  add_curves(
      page, job,
      {{"given", given},
       {"planned", planned},
       {"bound", plan::bound_over_sizes(job, plan.bound, given), svg::Series::Stroke::dashes}});
  page.section(plan.differs_from(job) ? "Phases as planned" : "Phases");
  page.add(svg::draw_phases(plan.best.outcome));
  page.section("Assumptions");
  page.list(network->cluster().assumptions);
  return page.html();
}

std::string PlanReport::json() const {
  Json tried = Json::array();
  for (const auto [algorithm, seconds] : plan.attempts)
    tried.push_back({{"algorithm", name_of(algorithm)}, {"seconds", seconds}});
  Json whole = job_json(job);
  whole.update({{"algorithm", name_of(plan.best.algorithm)},
                {"seconds", plan.best.outcome.seconds},
                {"busbw", job.busbw(plan.best.outcome.seconds)},
                {"bottleneck", bottleneck_json(*network, plan.best.outcome)},
                {"given_algorithm", name_of(plan.given.algorithm)},
                {"given_seconds", plan.given.outcome.seconds},
                {"given_bottleneck", bottleneck_json(*network, plan.given.outcome)},
                {"gain", plan.speedup()},
                {"bound_seconds", plan.bound.seconds},
                {"bound_cut", plan.bound.cut},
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

}  // namespace ringway::report
