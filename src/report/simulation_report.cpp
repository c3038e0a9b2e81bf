#include "report/simulation_report.hpp"

#include <span>

#include <fmt/format.h>

#include "report/outcome.hpp"
#include "report/prose.hpp"

namespace ringway {
namespace {

using simulate::LinkLoad;
using simulate::Outcome;

constexpr std::array<const char*, simulate::kPhases> kPhaseNames{
    "reduce in hosts", "reduce between hosts", "copy between hosts", "copy in hosts"};

double algbw(const SimulationReport& report) {
  return gigabytes_a_second(static_cast<double>(report.job.bytes), report.result.outcome.seconds);
}

/// Over the whole time.
double load_of(const SimulationReport& report, const LinkLoad& load) {
  return std::min(1.0, (load.own_bytes + load.other_bytes) / report.network->capacity(load.link) /
                           report.result.outcome.seconds);
}

std::span<const LinkLoad> listed_links(const SimulationReport& report) {
  const std::vector<LinkLoad>& loads = report.result.outcome.loads;
  return {loads.data(), std::min(report.most_links, loads.size())};
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string cut_text(const SimulationReport& report) {
  constexpr std::size_t kMostSharers = 6;
  const Outcome& outcome = report.result.outcome;
  const LinkLoad& first = outcome.loads.front();
  const std::string name = report.network->name(first.link).all;
  if (outcome.is_latency_bound()) {
    return wrapped(
        fmt::format("Latency limits it, and no link: the busiest, {}, is full for {} of the time.",
                    name, percent(first.time_full / outcome.seconds)));
  }
  Rows rows;
  for (const simulate::Sharer& sharer :
       std::span{outcome.sharers}.first(std::min(kMostSharers, outcome.sharers.size()))) {
    rows.push_back({"", sharer.name, counted(sharer.connections, "connection"),
                    format_amount(sharer.bytes),
                    percent(sharer.bytes / (first.own_bytes + first.other_bytes))});
  }
  if (outcome.sharers.size() > kMostSharers)
    rows.push_back({"", fmt::format("and {} more", outcome.sharers.size() - kMostSharers)});
  return wrapped(fmt::format("Binding cut: {}, full for {} of the time.",
                             describe_limit(*report.network, outcome),
                             percent(first.time_full / outcome.seconds))) +
         fmt::format("{} carries:\n", name) + columns(rows, "<<>>>");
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
                    percent(load_of(report, load)),
                    rows.size() <= outcome.binding && !outcome.is_latency_bound() ? "binds" : ""});
  }
  const std::size_t rest = outcome.loads.size() + 1 - rows.size();
  return columns(rows, "<>>>><") + (rest > 0 ? fmt::format("and {} more (--links)\n", rest) : "");
}

std::string draws_text(const SimulationReport& report) {
  Rows rows{{"ECMP flows", "seeds", "best", "median", "worst", "median over ideal"}};
  for (const plan::Draws& draws : report.draws) {
    rows.push_back({std::to_string(draws.flows), std::to_string(draws.sorted.size()),
                    format_seconds(draws.sorted.front().seconds),
                    format_seconds(draws.median().seconds),
                    format_seconds(draws.sorted.back().seconds),
                    fmt::format("{:.2f}", draws.median().seconds / report.ideal_seconds)});
  }
  return columns(rows, "<>>>>>") +
         fmt::format("Ideal spreading takes {}. All else here is for the first row's median.\n",
                     format_seconds(report.ideal_seconds));
}

std::string overlap_text(const simulate::Overlap& overlap) {
  return wrapped(
      fmt::format("A step takes {}: {} of compute, and {} exposed of {} of communication{}.",
                  format_seconds(overlap.step()), format_seconds(overlap.compute),
                  format_seconds(overlap.exposed()), format_seconds(overlap.communication()),
                  overlap.buckets > 0 ? " in " + counted(overlap.buckets, "bucket") : ""));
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
                     {"load", load_of(report, load)},
                     {"full_seconds", load.time_full},
                     {"binds", links.size() < report.result.outcome.binding}});
  }
  return links;
}

Json draws_json(const SimulationReport& report) {
  Json spreads = Json::array();
  for (const plan::Draws& draws : report.draws) {
    spreads.push_back({{"flows", draws.flows},
                       {"seeds", draws.sorted.size()},
                       {"best_seconds", draws.sorted.front().seconds},
                       {"median_seconds", draws.median().seconds},
                       {"worst_seconds", draws.sorted.back().seconds}});
  }
  return {{"ideal_seconds", report.ideal_seconds}, {"spreads", spreads}};
}

}  // namespace

std::string SimulationReport::table() const {
  const Outcome& outcome = result.outcome;
  std::string text = fmt::format("{}, by {}\n", describe(job), name_of(result.way));
  if (outcome.binding == 0) return text + "One rank has nothing to send.\n";
  text += fmt::format("{}, algbw {:.4g} GB/s, busbw {:.4g} GB/s\n", format_seconds(outcome.seconds),
                      algbw(*this), busbw(job, outcome.seconds));
  if (overlap) text += overlap_text(*overlap);
  if (!draws.empty()) text += '\n' + draws_text(*this);
  text += '\n' + cut_text(*this) + "\n" + phases_text(outcome);
  if (most_links > 0) text += '\n' + links_text(*this);
  return text + section("Assumptions", network->cluster().assumptions);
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
  whole.update({{"algorithm", name_of(result.way)},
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
  if (!draws.empty()) whole["ecmp"] = draws_json(*this);
  whole.update({{"links", links_json(*this)},
                {"links_in_use", outcome.loads.size()},
                {"order", host_names(network->cluster(), job.order)},
                {"assumptions", network->cluster().assumptions}});
  return printed(whole);
}

}  // namespace ringway
