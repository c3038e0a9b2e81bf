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

double gain_of(const plan::Plan& plan) {
  return plan.best.outcome.seconds > 0 ? plan.given.outcome.seconds / plan.best.outcome.seconds : 1;
}

bool is_at_bound(const PlanReport& report) {
  return report.plan.given.outcome.seconds <= plan::kMinGain * report.bound.seconds;
}

const char* why_no_gain(const PlanReport& report) {
  return is_at_bound(report) ? "Nothing to gain: it runs at the bound."
                             : "Nothing to gain: no order or algorithm that was tried is faster.";
}

std::string order_of(const PlanReport& report, std::size_t longest) {
  return shortened(fold_names(host_names(report.network->cluster(), report.plan.order)), longest);
}

std::string advice(const PlanReport& report) {
  constexpr std::size_t kMaxOrderLength = 300;
  const plan::Plan& plan = report.plan;
  if (!report.has_gain()) return fmt::format("{}\n", why_no_gain(report));
  return fmt::format("{:.2f} times as fast {}{}\n", gain_of(plan),
                     plan.best.algorithm != plan.given.algorithm
                         ? fmt::format("by {}, ", name_of(plan.best.algorithm))
                         : "",
                     plan.order != report.job.order ? "in this order (--hostfile writes it):\n  " +
                                                          order_of(report, kMaxOrderLength)
                                                    : "in the same order.");
}

constexpr std::string_view kComparisonColumns = "<<>><";

Rows comparison(const PlanReport& report) {
  const auto row = [&](const char* label, std::string_view algorithm, double seconds,
                       const std::string& limit) {
    return Rows::value_type{label, std::string(algorithm), format_seconds(seconds),
                            fmt::format("{:.4g}", report::busbw(report.job, seconds)), limit};
  };
  const auto result_row = [&](const char* label, const plan::Result& result) {
    return row(label, name_of(result.algorithm), result.outcome.seconds,
               describe_limit(*report.network, result.outcome));
  };
  return {{"", "algorithm", "time", "busbw GB/s", "limited by"},
          result_row("given", report.plan.given),
          result_row("planned", report.plan.best),
          row("bound", "any", report.bound.seconds, report.bound.cut)};
}

/// Empty if only one way was.
std::string tried_text(const plan::Plan& plan) {
  std::vector<std::string> tried;
  tried.reserve(plan.attempts.size());
  for (const auto [algorithm, seconds] : plan.attempts)
    tried.push_back(fmt::format("{} {}", name_of(algorithm), format_seconds(seconds)));
  return tried.size() > 1 ? fmt::format("{}.", fmt::join(tried, ", ")) : "";
}

html::Banner verdict(const PlanReport& report) {
  const plan::Plan& plan = report.plan;
  if (!report.has_gain())
    return {is_at_bound(report) ? html::Tone::good : html::Tone::neutral, why_no_gain(report)};
  return {html::Tone::neutral,
          fmt::format("{:.2f} times as fast by {}, in {} order", gain_of(plan),
                      name_of(plan.best.algorithm),
                      plan.order == report.job.order ? "the same" : "another"),
          fmt::format("{} in place of {}. No algorithm or order can take less than {}.",
                      format_seconds(plan.best.outcome.seconds),
                      format_seconds(plan.given.outcome.seconds),
                      format_seconds(report.bound.seconds))};
}

svg::Timeline race(const PlanReport& report) {
  const auto lane = [](const char* name, double seconds) {
    return svg::Track{name, {{0, seconds, name}}, format_seconds(seconds)};
  };
  return {{lane("given", report.plan.given.outcome.seconds),
           lane("planned", report.plan.best.outcome.seconds), lane("bound", report.bound.seconds)}};
}

std::vector<plan::Timing> bounds_at(const PlanReport& report, std::vector<plan::Timing> timings) {
  // What must cross a cut grows with the size.
  const double seconds_a_byte = report.bound.seconds / static_cast<double>(report.job.bytes);
  for (plan::Timing& timing : timings)
    timing = {timing.bytes, seconds_a_byte * static_cast<double>(timing.bytes),
              Algorithm::automatic};
  return timings;
}

}  // namespace

bool PlanReport::has_gain() const {
  return plan.order != job.order || plan.best.algorithm != plan.given.algorithm;
}

std::string PlanReport::table() const {
  std::string text = describe(job) + "\n" + advice(*this) + "\n";
  text += columns(comparison(*this), kComparisonColumns);
  if (const std::string tried = tried_text(plan); !tried.empty())
    text += '\n' + wrapped(tried, "Tried: ");
  return text + section("Assumptions", network->cluster().assumptions);
}

std::string PlanReport::html(const std::vector<plan::Timing>& given,
                             const std::vector<plan::Timing>& planned) const {
  constexpr std::size_t kMaxOrderLength = 2000;
  html::Page page(describe(job, network->cluster()), verdict(*this));
  page.section("Given against planned");
  page.add(svg::draw_timeline(race(*this)));
  page.table(comparison(*this), kComparisonColumns);
  page.facts({{"Order, as --hostfile writes it",
               plan.order == job.order ? "" : order_of(*this, kMaxOrderLength)},
              {"Tried", tried_text(plan)}});
  page.section("The fabric as given");
  page.add(svg::draw_fabric(*network, job, plan.given.outcome));
  if (has_gain()) {
    page.section("The fabric as planned");
    page.add(svg::draw_fabric(*network, job, plan.best.outcome));
  }
  add_curves(page, job,
             {{"given", given},
              {"planned", planned},
              {"bound", bounds_at(*this, given), svg::Series::Stroke::dashes}});
  page.section(has_gain() ? "Phases as planned" : "Phases");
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
                {"busbw", busbw(job, plan.best.outcome.seconds)},
                {"bottleneck", bottleneck_json(*network, plan.best.outcome)},
                {"given_algorithm", name_of(plan.given.algorithm)},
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

}  // namespace ringway::report
