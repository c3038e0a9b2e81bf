// A table's section of the page.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "report/html/page.hpp"
#include "report/log_answers.hpp"
#include "report/svg/chart.hpp"
#include "report/svg/simulation_figures.hpp"
#include "report/table_story.hpp"

namespace ringway::report {
namespace {

using explain::Judgement;
using svg::Series;

std::vector<svg::Chart> charts_of(const Judgement& judgement) {
  svg::Chart bandwidth{"Bus bandwidth", svg::Unit::gigabytes_per_second, false, {{"measured"}}};
  svg::Chart time{"Time", svg::Unit::seconds, true, {{"measured"}}};
  Series expected{"expected", {}, Series::Stroke::line};
  Series expected_time = expected;
  svg::Band healthy{"healthy"};
  for (const explain::Point& point : judgement.points) {
    const auto bytes = static_cast<double>(point.bytes);
    bandwidth.series[0].points.push_back({bytes, point.busbw});
    time.series[0].points.push_back({bytes, point.seconds});
    if (judgement.curves.empty()) continue;
    expected.points.push_back({bytes, judgement.expected_busbw(point.bytes)});
    expected_time.points.push_back({bytes, judgement.expected_seconds(point.bytes)});
    healthy.low.push_back({bytes, explain::kSlowFraction * expected.points.back().value});
  }
  if (!judgement.curves.empty()) {
    healthy.high = expected.points;
    bandwidth.band = healthy;
    bandwidth.series.push_back(expected);
    time.series.push_back(expected_time);
  }
  return {bandwidth, time};
}

/// The loads as the expected figure has them, with the busiest links full all the time.
simulate::Outcome steady_outcome(const explain::Scene& scene) {
  simulate::Outcome outcome = scene.outcome;
  outcome.seconds = scene.steady_seconds();
  const auto rest = std::ranges::stable_partition(outcome.loads, [&](const auto& load) {
    return load.own_bytes >= 0.999 * outcome.seconds * scene.network.capacity(load.link);
  });
  outcome.bottlenecks = outcome.loads.size() - rest.size();
  return outcome;
}

}  // namespace

void draw_table(html::Page& page, const Judgement& judgement, explain::Expectations& expectations) {
  const TableStory story(judgement);
  page.section(
      story.title, tone_of(judgement.verdict),
      fmt::format("{}, line {}", judgement.log->input, judgement.table->rows.front().line));
  page.paragraph(story.headline);
  page.add(svg::draw_charts(charts_of(judgement)));
  std::vector<html::Fact> facts;
  facts.reserve(story.parts.size() + 1);
  for (const auto& [label, text] : story.parts) facts.push_back({label, text});
  if (judgement.changes.empty() && (judgement.suspects.empty() || !judgement.needs.empty()))
    facts.push_back({"Change", story.advice});
  page.facts(facts);
  if (!judgement.suspects.empty() || !judgement.changes.empty())
    page.heading("What to check and change");
  draw_suspects(page, judgement.suspects);
  draw_suspects(page, judgement.changes);
  if (judgement.curves.empty() || !judgement.hardware) return;

  const auto scene =
      expectations.whole_scene(judgement.setting, *judgement.hardware,
                               judgement.curves.front().algorithm, judgement.points.back().bytes);
  page.heading("The links, as a healthy run loads them");
  if (scene->job.ranks() < judgement.setting.ranks)
    page.paragraph(fmt::format("This shows {} of the ranks. The others' links are loaded alike.",
                               scene->job.ranks()));
  const bool overlaps = judgement.hardware->gpu != nullptr && !scene->is_shared();
  page.add(svg::draw_fabric(scene->network, scene->job,
                            overlaps ? steady_outcome(*scene) : scene->outcome));
  page.heading("Its phases");
  if (overlaps && scene->outcome.seconds > 1.1 * scene->steady_seconds()) {
    page.paragraph(fmt::format(
        "They are drawn one after the other. NCCL overlaps them, so the whole should take {}.",
        format_seconds(judgement.expected_seconds(judgement.points.back().bytes))));
  }
  page.add(svg::draw_phases(scene->outcome));
}

}  // namespace ringway::report
