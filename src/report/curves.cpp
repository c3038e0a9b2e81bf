#include "report/curves.hpp"

#include "report/outcome.hpp"
#include "report/svg/chart.hpp"

namespace ringway::report {

namespace {

/// Such as "by tree, from 8 MiB by ring".
std::string describe_ways(const std::vector<plan::Timing>& timings) {
  std::string text = fmt::format("by {}", name_of(timings.front().algorithm));
  for (std::size_t index = 1; index < timings.size(); ++index) {
    if (const auto [bytes, seconds, algorithm] = timings[index];
        algorithm != timings[index - 1].algorithm)
      text += fmt::format(", from {} by {}", format_bytes(bytes), name_of(algorithm));
  }
  return text;
}

}  // namespace

void add_curves(html::Page& page, const plan::Job& job, const std::vector<Curve>& curves) {
  if (curves.front().timings.empty()) return;
  page.section("Over size");
  const auto marked = static_cast<double>(job.bytes);
  svg::Chart rates{.title = "Bus bandwidth", .marked_bytes = marked};
  svg::Chart times{
      .title = "Time", .unit = svg::Unit::seconds, .is_logarithmic = true, .marked_bytes = marked};
  std::vector<html::Fact> algorithms;
  for (plan::Job resized = job; const auto& [name, timings, stroke] : curves) {
    if (!timings.empty() && timings.front().algorithm != Algorithm::automatic)
      algorithms.push_back({name, describe_ways(timings)});
    rates.series.push_back({name, {}, stroke});
    times.series.push_back({name, {}, stroke});
    for (const auto [bytes, seconds, algorithm] : timings) {
      resized.bytes = bytes;
      rates.series.back().points.push_back({static_cast<double>(bytes), busbw(resized, seconds)});
      times.series.back().points.push_back({static_cast<double>(bytes), seconds});
    }
  }
  page.facts(algorithms);
  page.add(svg::draw_charts({rates, times}));
}

}  // namespace ringway::report
