// Prints a page with every kind of block, with extreme and invalid data, for test_pages.py. The
// program's argument is used for every text on the page.
#include <limits>

#include "report/html/page.hpp"
#include "report/svg/chart.hpp"
#include "report/svg/timeline.hpp"

namespace {

using namespace ringway::report::html;
using namespace ringway::report::svg;

constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kEndless = std::numeric_limits<double>::infinity();

void add_texts(Page& page, const std::string& text) {
  page.section(text, Tone::unknown, text);
  page.heading(text);
  page.paragraph(text);
  page.verbatim(text);
  page.key_figures({{text, text}});
  page.facts({{text, text}, {"left out", ""}});
  page.list({text});
  page.table({{text, text}, {text}}, "<>");
  page.callout({text, text, text, text, text, text, Tone::bad});
  page.add(draw_charts({{.title = text,
                         .series = {{text, {{1, 1}, {8, 2}}}},
                         .band = Band{text, {{1, 1}}, {{8, 2}}}}}));
  page.add(draw_timeline({{{"track", {{0, 1, text, text}}}, {text, {}, text}}}));
}

/// Adds a sweep in steps of 1 KiB with one dip, and points that no axis has room for.
void add_curves(Page& page) {
  Series measured{"measured", {{0, 0}, {8, kNoNumber}, {8, kEndless}, {kNoNumber, 1}, {16, -1}}};
  Series expected{"expected", {}, Series::Stroke::dashes};
  Band healthy{"healthy"};
  for (int step = 1; step <= 20'000; ++step) {
    const double rate = 400.0 * step / (step + 200);
    measured.points.push_back({1024.0 * step, step == 12'345 ? 1.25 : 0.9 * rate});
    expected.points.push_back({1024.0 * step, rate});
    healthy.low.push_back({1024.0 * step, 0.75 * rate});
  }
  healthy.high = expected.points;
  page.section("curves");
  page.add(draw_charts({{.title = "Bus bandwidth", .series = {measured, expected}, .band = healthy},
                        {.title = "One point",
                         .unit = Unit::seconds,
                         .is_logarithmic = true,
                         .series = {{"time", {{1, 1}, {2, 0}}}}},
                        {.title = "No point", .series = {{"none", {{0, 1}}}}}}));
}

/// Rank 1234 is late for each call, and the times have a large origin, as wall-clock times do.
void add_ranks(Page& page) {
  Timeline ranks{.kinds = {"transfer", "waiting", "compute"}};
  for (int rank = 0; rank < 2048; ++rank) {
    Track& track = ranks.tracks.emplace_back(
        Track{.name = fmt::format("rank {}", rank), .is_marked = rank == 1234});
    for (int call = 0; call < 200; ++call) {
      const double start = 1.7e9 + call;
      const double arrival = start + (track.is_marked ? 0.7 : 0.3);
      track.bars.insert(track.bars.end(), {{start, arrival, "compute"},
                                           {arrival, start + 0.7, "waiting"},
                                           {start + 0.7, start + 1, "transfer"}});
    }
    track.bars.push_back({kNoNumber, kEndless, "lost"});
  }
  page.section("ranks");
  page.add(draw_timeline(ranks));
}

}  // namespace

int main(int count, char** arguments) {
  const std::string text = count > 1 ? arguments[1] : "text";
  Page page(text, {Tone::bad, text, text});
  add_texts(page, text);
  add_curves(page);
  add_ranks(page);
  page.section("empty");
  page.list({});
  page.add(draw_timeline({}));
  for (int table = 1; table <= 30; ++table) {
    page.section(fmt::format("table {}", table), table == 17 ? Tone::bad : Tone::good,
                 table == 17 ? "slow" : "healthy");
    page.paragraph(fmt::format("inside table {}", table));
  }
  fmt::print("{}", page.html());
}
