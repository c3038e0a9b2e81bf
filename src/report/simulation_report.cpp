#include "report/simulation_report.hpp"

#include <span>

#include <fmt/format.h>

#include "plan/planner.hpp"
#include "report/curves.hpp"
#include "report/json.hpp"
#include "report/outcome.hpp"
#include "report/svg/simulation_figures.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"

namespace ringway::report {
namespace {

using simulate::LinkLoad;
using simulate::Outcome;

double algbw(const SimulationReport& report) {
  return gigabytes_per_second(static_cast<double>(report.job.bytes), report.result.outcome.seconds);
}

std::span<const LinkLoad> listed_links(const SimulationReport& report) {
  const std::vector<LinkLoad>& loads = report.result.outcome.loads;
  return {loads.data(), std::min(report.most_links, loads.size())};
}

std::string first_link(const SimulationReport& report) {
  return report.network->name(report.result.outcome.loads.front().link).all;
}

std::string limit_sentence(const SimulationReport& report) {
  const Outcome& outcome = report.result.outcome;
  const std::string share = percent(outcome.loads.front().time_full / outcome.seconds);
  if (outcome.is_latency_bound()) {
    return fmt::format(
        "Latency limits it, and no link: the busiest, {}, is full for {} of the time.",
        first_link(report), share);
  }
  return fmt::format("Binding cut: {}, full for {} of the time.",
                     describe_limit(*report.network, outcome), share);
}

Rows sharer_rows(const Outcome& outcome) {
  constexpr std::size_t kMaxSharers = 6;
  const LinkLoad& first = outcome.loads.front();
  Rows rows;
  for (const simulate::LinkUser& sharer :
       std::span{outcome.users}.first(std::min(kMaxSharers, outcome.users.size()))) {
    rows.push_back({sharer.name, counted(sharer.connections, "connection"),
                    format_amount(sharer.bytes),
                    percent(sharer.bytes / (first.own_bytes + first.other_bytes))});
  }
  if (outcome.users.size() > kMaxSharers)
    rows.push_back({fmt::format("and {} more", outcome.users.size() - kMaxSharers)});
  return rows;
}

std::string cut_text(const SimulationReport& report) {
  std::string sentence = wrapped(limit_sentence(report));
  if (report.result.outcome.is_latency_bound()) return sentence;
  Rows rows = sharer_rows(report.result.outcome);
  for (auto& row : rows) row.insert(row.begin(), "");
  return fmt::format("{}{} carries:\n{}", sentence, first_link(report), columns(rows, "<<>>>"));
}

std::string phases_text(const Outcome& outcome) {
  Rows rows{{"Phase", "latency", "bandwidth"}};
  for (std::size_t phase = 0; const auto [latency, bandwidth] : outcome.phases) {
    const char* const name = kPhaseNames.at(phase++);
    if (latency + bandwidth > 0)
      rows.push_back({name, format_seconds(latency), format_seconds(bandwidth)});
  }
  return columns(rows, "<>>");
}

std::string links_text(const SimulationReport& report) {
  const Outcome& outcome = report.result.outcome;
  Rows rows{{"Link", "GB/s", "this job", "others", "load", ""}};
  for (const LinkLoad& load : listed_links(report)) {
    rows.push_back({report.network->name(load.link).all,
                    fmt::format("{:.4g}", report.network->capacity(load.link) / 1e9),
                    format_amount(load.own_bytes),
                    load.other_bytes > 0 ? format_amount(load.other_bytes) : "-",
                    percent(report.result.outcome.utilisation(*report.network, load)),
                    outcome.is_bottleneck(rows.size() - 1) ? "binds" : ""});
  }
  const std::size_t rest = outcome.loads.size() + 1 - rows.size();
  return columns(rows, "<>>>><") + (rest > 0 ? fmt::format("and {} more (--links)\n", rest) : "");
}

Rows draws_rows(const SimulationReport& report) {
  Rows rows{{"ECMP flows", "seeds", "best", "median", "worst", "median over ideal"}};
  for (const plan::EcmpSamples& samples : report.samples) {
    rows.push_back({std::to_string(samples.flows), std::to_string(samples.sorted.size()),
                    format_seconds(samples.sorted.front().seconds),
                    format_seconds(samples.median().seconds),
                    format_seconds(samples.sorted.back().seconds),
                    fmt::format("{:.2f}", samples.median().seconds / report.ideal_seconds)});
  }
  return rows;
}

std::string draws_sentence(const SimulationReport& report) {
  return fmt::format("Ideal spreading takes {}. All else here is for the first row's median.",
                     format_seconds(report.ideal_seconds));
}

std::string overlap_sentence(const simulate::Overlap& overlap) {
  return fmt::format("A step takes {}: {} of compute, and {} exposed of {} of communication{}.",
                     format_seconds(overlap.step()), format_seconds(overlap.compute),
                     format_seconds(overlap.exposed()), format_seconds(overlap.communication()),
                     overlap.buckets > 0 ? " in " + counted(overlap.buckets, "bucket") : "");
}

html::Callout limit_finding(const SimulationReport& report) {
  using Kind = simulate::Network::Kind;
  const Outcome& outcome = report.result.outcome;
  if (outcome.is_latency_bound()) {
    double latency = 0;
    for (const Outcome::Split& phase : outcome.phases) latency += phase.latency;
    return {.title = "Latency limits it",
            .evidence = fmt::format("Starting steps and crossing links takes {} of the time.",
                                    percent(latency / outcome.seconds)),
            .change =
                "Join small calls into larger ones, or let ringway plan look for an algorithm with "
                "fewer steps."};
  }
  const LinkLoad& first = outcome.loads.front();
  const double capacity = report.network->capacity(first.link);
  html::Callout finding{
      .title = "A host's own links bind",
      .evidence = fmt::format("This job sends {} over {}. At {:.4g} GB/s, that alone takes {}.",
                              format_amount(first.own_bytes), first_link(report), capacity / 1e9,
                              format_seconds(first.own_bytes / capacity))};
  const Kind kind = report.network->kind(first.link);
  if (kind == Kind::in_host) finding.title = "Links inside a host bind";
  if (kind == Kind::between_switches) {
    finding.title = "Links between switches bind";
    finding.change =
        "Let ringway plan look for an order of hosts and an algorithm that cross them less.";
  }
  return finding;
}

void add_sharers(html::Page& page, const SimulationReport& report) {
  const Outcome& outcome = report.result.outcome;
  const LinkLoad& first = outcome.loads.front();
  if (!outcome.is_bottleneck(0) || first.other_bytes == 0) return;
  page.callout(
      {.title = "Other traffic shares the cut",
       .evidence = fmt::format("It has {} of the bytes on {}. --no-traffic leaves it out.",
                               percent(first.other_bytes / (first.own_bytes + first.other_bytes)),
                               first_link(report)),
       .tone = html::Tone::bad});
  Rows rows = sharer_rows(outcome);
  rows.insert(rows.begin(), {"Sender", "over", "bytes", "share"});
  page.table(rows, "<>>>");
}

void add_draws(html::Page& page, const SimulationReport& report) {
  const double seconds = report.result.outcome.seconds;
  if (seconds > plan::kMinGain * report.ideal_seconds) {
    html::Callout finding{
        .title = "Hashed flows collide",
        .evidence = fmt::format("The median hash takes {:.2f} times as long as ideal spreading.",
                                seconds / report.ideal_seconds),
        .tone = html::Tone::bad};
    const auto median = [](const plan::EcmpSamples& samples) { return samples.median().seconds; };
    const plan::EcmpSamples& best = *std::ranges::min_element(report.samples, {}, median);
    if (seconds > plan::kMinGain * median(best)) {
      finding.change = fmt::format("Give each connection {}.", counted(best.flows, "flow"));
      finding.gain = fmt::format("{:.2f} times as fast", seconds / median(best));
    }
    page.callout(finding);
  }
  page.table(draws_rows(report), "<>>>>>");
  page.paragraph(draws_sentence(report));
}

Json links_json(const SimulationReport& report) {
  Json links = Json::array();
  for (const LinkLoad& load : listed_links(report)) {
    const simulate::Network::Name name = report.network->name(load.link);
    links.push_back({{"from", name.from},
                     {"to", name.to},
                     {"name", name.all},
                     {"cables", name.cables},
                     {"bandwidth", report.network->capacity(load.link) / 1e9},
                     {"bytes", load.own_bytes},
                     {"other_bytes", load.other_bytes},
                     {"load", report.result.outcome.utilisation(*report.network, load)},
                     {"full_seconds", load.time_full},
                     {"binds", links.size() < report.result.outcome.bottlenecks}});
  }
  return links;
}

Json draws_json(const SimulationReport& report) {
  Json spreads = Json::array();
  for (const plan::EcmpSamples& samples : report.samples) {
    spreads.push_back({{"flows", samples.flows},
                       {"seeds", samples.sorted.size()},
                       {"best_seconds", samples.sorted.front().seconds},
                       {"median_seconds", samples.median().seconds},
                       {"worst_seconds", samples.sorted.back().seconds}});
  }
  return {{"ideal_seconds", report.ideal_seconds}, {"spreads", spreads}};
}

}  // namespace

std::string SimulationReport::table() const {
  const Outcome& outcome = result.outcome;
  std::string text = fmt::format("{}, by {}\n", describe(job), name_of(result.algorithm));
  if (outcome.bottlenecks == 0) return text + "One rank has nothing to send.\n";
  text += fmt::format("{}, algbw {:.4g} GB/s, busbw {:.4g} GB/s\n", format_seconds(outcome.seconds),
                      algbw(*this), busbw(job, outcome.seconds));
  if (overlap) text += wrapped(overlap_sentence(*overlap));
  if (!samples.empty())
    text += '\n' + columns(draws_rows(*this), "<>>>>>") + wrapped(draws_sentence(*this));
  text += '\n' + cut_text(*this) + "\n" + phases_text(outcome);
  if (most_links > 0) text += '\n' + links_text(*this);
  return text + section("Assumptions", network->cluster().assumptions);
}

std::string SimulationReport::html(const std::vector<plan::Timing>& curve) const {
  const Outcome& outcome = result.outcome;
  const std::string title = describe(job, network->cluster());
  if (outcome.bottlenecks == 0)
    return html::Page(title, {.headline = "One rank has nothing to send."}).html();
  html::Page page(title, {.headline = fmt::format("{} by {}", format_seconds(outcome.seconds),
                                                  name_of(result.algorithm)),
                          .detail = limit_sentence(*this)});
  const auto rate = [](double value) { return value > 0 ? fmt::format("{:.4g} GB/s", value) : ""; };
  page.key_figures(
      {{"Bus bandwidth", rate(busbw(job, outcome.seconds))},
       {"Algorithm bandwidth", rate(algbw(*this))},
       {"Links in use", std::to_string(outcome.loads.size())},
       {"Links that bind", std::to_string(outcome.is_bottleneck(0) ? outcome.bottlenecks : 0)}});
  page.section("The fabric");
  page.add(svg::draw_fabric(*network, job, outcome));
  page.section("Findings");
  if (!samples.empty()) add_draws(page, *this);
  page.callout(limit_finding(*this));
  add_sharers(page, *this);
  add_curves(page, job, {{"predicted", curve}});
  page.section("Phases");
  page.add(svg::draw_phases(outcome));
  if (overlap) page.paragraph(overlap_sentence(*overlap));
  page.section("Assumptions");
  page.list(network->cluster().assumptions);
  return page.html();
}

std::string SimulationReport::json() const {
  const Outcome& outcome = result.outcome;
  Json phases = Json::array();
  for (std::size_t phase = 0; const auto [latency, bandwidth] : outcome.phases) {
    const char* const name = kPhaseNames.at(phase++);
    if (latency + bandwidth > 0)
      phases.push_back(
          {{"name", name}, {"latency_seconds", latency}, {"bandwidth_seconds", bandwidth}});
  }
  Json whole = job_json(job);
  whole.update({{"algorithm", name_of(result.algorithm)},
                {"seconds", outcome.seconds},
                {"algbw", algbw(*this)},
                {"busbw", busbw(job, outcome.seconds)},
                {"extrapolated", outcome.is_extrapolated},
                {"bottleneck", bottleneck_json(*network, outcome)},
                {"phases", phases}});
  if (overlap) {
    whole["overlap"] = {{"compute_seconds", overlap->compute},
                        {"buckets", overlap->buckets},
                        {"communication_seconds", overlap->communication()},
                        {"step_seconds", overlap->step()},
                        {"exposed_seconds", overlap->exposed()}};
  }
  if (!samples.empty()) whole["ecmp"] = draws_json(*this);
  whole.update({{"links", links_json(*this)},
                {"links_in_use", outcome.loads.size()},
                {"order", host_names(network->cluster(), job.order)},
                {"assumptions", network->cluster().assumptions}});
  return printed(whole);
}

}  // namespace ringway::report
