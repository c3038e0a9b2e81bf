#include "report/curves.hpp"

#include "report/outcome.hpp"

namespace ringway {

void add_curves(page::Page& page, const plan::Job& job, const std::vector<Curve>& curves) {
  if (curves.front().timings.empty()) return;
  page.section("Over size");
  if (curves.front().timings.size() == 1) {
    return page.paragraph(
        "Other sizes would take too long to simulate on this many ranks. Ask for each with "
        "--size.");
  }
  const auto marked = static_cast<double>(job.bytes);
  page::Chart rates{.title = "Bus bandwidth", .marked_bytes = marked};
  page::Chart times{
      .title = "Time", .unit = page::Unit::seconds, .is_logarithmic = true, .marked_bytes = marked};
  for (plan::Job resized = job; const auto& [name, timings, stroke] : curves) {
    rates.series.push_back({name, {}, stroke});
    times.series.push_back({name, {}, stroke});
    for (const auto [bytes, seconds] : timings) {
      resized.bytes = bytes;
      rates.series.back().points.push_back({static_cast<double>(bytes), busbw(resized, seconds)});
      times.series.back().points.push_back({static_cast<double>(bytes), seconds});
    }
  }
  page.curves({rates, times});
}

}  // namespace ringway
