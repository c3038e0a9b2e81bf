#include "report/trace_report.hpp"

#include <algorithm>
#include <memory>

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/svg/simulation_figures.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"
#include "report/trace_page.hpp"
#include "report/trace_wording.hpp"

namespace ringway::report {
namespace {

using explain::TraceDiagnosis;

constexpr std::size_t kMaxTraceLines = 24;
constexpr std::size_t kMaxRows = 5;
constexpr std::size_t kMaxDrawnRanks = 8;
constexpr std::size_t kMaxPageRows = 200;

struct Case {
  TraceDiagnosis diagnosis;
  TraceWording wording{diagnosis};

  [[nodiscard]] const explain::CommunicatorTrace& trace() const {
    return *diagnosis.timeline->trace;
  }
  [[nodiscard]] auto gravity() const {
    return std::tuple{diagnosis.failure.has_value(), diagnosis.verdict, diagnosis.exposed(),
                      diagnosis.total};
  }
  [[nodiscard]] std::vector<explain::Suspect> suspects() const {
    std::vector<explain::Suspect> all;
    all.reserve(wording.suspects.size());
    for (const TraceSuspect& each : wording.suspects) all.push_back(each.suspect);
    return all;
  }
};

/// What the answers draw from.
struct Study {
  Study(const explain::Traces& traces, const fabric::Cluster* cluster) {
    if (cluster != nullptr)
      network = std::make_unique<simulate::Network>(*cluster, simulate::Routing{});
    for (const auto& [name, communicator] : traces.communicators())
      timelines.emplace_back(communicator);
    const explain::Ports ports = explain::ports_of(timelines);
    const explain::Occupation occupation(traces);
    for (const explain::Timeline& timeline : timelines)
      cases.push_back({explain::diagnose(timeline, ports, occupation, network.get())});
    std::ranges::stable_sort(cases, std::greater{}, &Case::gravity);
  }

  std::unique_ptr<simulate::Network> network;
  std::vector<explain::Timeline> timelines;
  std::vector<Case> cases;
};

Rows overview(std::span<const Case> cases) {
  Rows rows{{"communicator", "verdict", "ranks", "calls", "in calls", "exposed", "suspect"}};
  for (const Case& each : cases) {
    const TraceDiagnosis& it = each.diagnosis;
    const auto& suspects = each.wording.suspects;
    rows.push_back({shortened(each.trace().name, 12), verdict_name(it.verdict),
                    fmt::to_string(each.trace().size), fmt::to_string(it.calls),
                    format_seconds(it.total), it.exposed() > 0 ? format_seconds(it.exposed()) : "",
                    suspects.empty() ? "" : shortened(suspects.front().suspect.title, 33)});
  }
  return rows;
}

std::string text_of(std::span<const Case> cases) {
  const Case& first = cases.front();
  std::string head = verdict_lines(first.diagnosis.verdict, first.wording.headline);
  for (const auto& [label, fact] : first.wording.facts) head += labelled(label, fact);
  std::string tail;
  if (cases.size() > 1)
    tail = fmt::format("\n{}",
                       columns(overview(cases.first(std::min(cases.size(), kMaxRows))), "<<>>>><"));
  if (cases.size() > kMaxRows)
    tail += fmt::format("--json has {}.\n", counted(cases.size() - kMaxRows, "more communicator"));
  const std::vector<explain::Suspect> suspects = first.suspects();
  std::string text = head + tail;
  for (std::size_t in_full = suspects.size(); in_full > 0; --in_full) {
    text = fmt::format("{}\n{}{}", head, suspects_text(suspects, in_full), tail);
    if (std::cmp_less_equal(std::ranges::count(text, '\n'), kMaxTraceLines)) break;
  }
  return text;
}

void draw(html::Page& page, const Case& each) {
  const TraceDiagnosis& it = each.diagnosis;
  page.section(fmt::format("Communicator {}", each.trace().name), tone_of(it.verdict),
               verdict_name(it.verdict));
  page.paragraph(each.wording.headline);
  std::vector<html::Fact> facts;
  facts.reserve(each.wording.facts.size());
  for (const auto& [label, fact] : each.wording.facts) facts.push_back({label, fact});
  page.facts(facts);
  draw_suspects(page, each.suspects());
  draw_example_call(page, it);
  if (it.kinds.size() > 1) {
    Rows rows{{"call", "calls", "median", "in all"}};
    for (const explain::CallKind& kind :
         std::span{it.kinds}.first(std::min(it.kinds.size(), kMaxDrawnRanks)))
      rows.push_back({report::describe(kind), fmt::to_string(kind.calls),
                      format_seconds(kind.seconds), format_seconds(kind.total)});
    page.heading("The calls that take the most time");
    page.table(rows, "<>>>");
  }
  if (it.simulated && it.timeline->hosts.size() > 1) {
    page.heading("The fabric, as simulated from the cluster file");
    page.add(svg::draw_fabric(it.fabric.value().network(), it.simulated->job,
                              it.simulated->result.outcome));
  }
}

/// The first few in full, and then a table in place of the others.
void draw(html::Page& page, std::span<const Case> cases, std::size_t index) {
  if (index < kMaxDrawnRanks) draw(page, cases[index]);
  if (index != kMaxDrawnRanks) return;
  page.section(counted(cases.size() - index, "more communicator"));
  page.table(overview(cases.subspan(index, std::min(cases.size() - index, kMaxPageRows))),
             "<<>>>><");
}

Json json_of(const Case& each) {
  const TraceDiagnosis& it = each.diagnosis;
  Json suspects = suspects_json(each.suspects());
  for (std::size_t index = 0; const TraceSuspect& suspect : each.wording.suspects) {
    suspects[index++].update({{"exposed_seconds", suspect.exposed},
                              {"ranks", suspect.ranks},
                              {"hosts", suspect.hosts},
                              {"links", suspect.links}});
  }
  Json json{{"communicator", each.trace().name},
            {"verdict", verdict_name(it.verdict)},
            {"summary", each.wording.headline},
            {"ranks", each.trace().size},
            {"hosts", it.timeline->hosts.size()},
            {"missing_ranks", it.missing},
            {"calls", it.calls},
            {"total_seconds", it.total},
            {"exposed_seconds", it.exposed()}};
  if (!it.kinds.empty()) {
    const explain::CallKind& main = it.kinds.front();
    json.update({{"collective", is_point_to_point(main.collective) ? name_of(main.collective)
                                                                   : command_name(main.collective)},
                 {"algorithm", main.algorithm},
                 {"bytes", static_cast<std::uint64_t>(main.bytes)},
                 {"seconds", main.seconds}});
  }
  json.update(
      {{"simulated_seconds", it.simulated ? Json(it.simulated->result.outcome.seconds) : Json()},
       {"link_bandwidth", it.reached > 0 ? Json(it.reached / 1e9) : Json()},
       {"clock_skew_seconds", it.timeline->skew},
       {"notes", each.trace().notes},
       {"suspects", suspects}});
  return json;
}

}  // namespace

std::vector<Answer> answer_traces(const explain::Traces& traces, const fabric::Cluster* cluster) {
  const auto study = std::make_shared<const Study>(traces, cluster);
  std::vector<Answer> answers;
  answers.reserve(study->cases.size());
  for (const Case& each : study->cases) {
    answers.push_back(
        {each.diagnosis.verdict, answers.empty() ? text_of(study->cases) : "", json_of(each),
         [study, index = answers.size()](html::Page& page) { draw(page, study->cases, index); }});
  }
  return answers;
}

}  // namespace ringway::report
