// This file makes the sliders and the empty figures. In the browser, html/lab.js fills them.
#include "report/ring_lab.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "report/html/assets.hpp"
#include "report/html/page.hpp"
#include "report/svg/plot.hpp"
#include "report/text/numbers.hpp"

namespace ringway::report {
namespace {

using html::Markup;
using html::markup;
using svg::Axis;
using svg::Unit;

using Stops = std::set<double>;

Stops doubling(double first, double last) {
  Stops stops;
  for (int power = 0; std::ldexp(first, power) <= last; ++power)
    stops.insert(std::ldexp(first, power));
  return stops;
}

/// Returns a slider that moves from stop to stop. It starts at `given`, which becomes a stop.
Markup slider(std::string_view name, std::string_view label, Stops stops, double given,
              const std::function<std::string(double)>& describe) {
  std::erase_if(stops, [&](double stop) { return describe(stop) == describe(given); });
  const auto start = std::distance(stops.begin(), stops.insert(given).first);
  Markup options;
  for (const double stop : stops)
    options += markup(R"(<data value="{}">{}</data>)", stop, describe(stop));
  return markup(R"(<div><label for="{0}">{1}</label><output for="{0}"></output>)"
                R"(<input id="{0}" type="range" max="{2}" value="{3}" autocomplete="off">)"
                "<span hidden>{4}</span></div>\n",
                name, label, stops.size() - 1, start, options);
}

Markup sliders(const simulate::IdealRing& ring, const Axis& ranks, const Axis& sizes) {
  Stops rates;
  for (const double gigabits :
       {0.1, 1., 2.5, 10., 25., 50., 100., 200., 400., 800., 1600., 3200., 7200.})
    rates.insert(Rate::of_bits(gigabits * 1e9).bytes_per_second());
  const Stops latencies{0,    1e-7, 2e-7, 5e-7, 1e-6, 2e-6, 5e-6,
                        1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3};
  return markup(R"(<div class="sliders">{}{}{}{}</div>)",
                slider("ranks", "Ranks, n", doubling(ranks.low, ranks.high), ring.ranks,
                       [](double count) { return format_value(count, Unit::count); }),
                slider("bytes", "Message size per rank, S", doubling(sizes.low, sizes.high),
                       ring.bytes, format_amount),
                slider("bandwidth", "Link bandwidth, B", rates, ring.bandwidth.bytes_per_second(),
                       [](double rate) {
                         return fmt::format("{} ({:.4g} GB/s)", format_rate(Rate::of_bytes(rate)),
                                            rate / 1e9);
                       }),
                slider("latency", "Latency per step, a", latencies, ring.latency, format_seconds));
}

struct LiveCurve {
  const char* figure;  // This is a key in the JSON of `ringway model`.
  const char* style;
  const char* name;
};

/// Returns a plot whose x axis is the slider `over`. A dot on the first curve shows the slider's
/// position.
Markup live_plot(svg::Plot plot, std::string_view over, std::initializer_list<LiveCurve> lines) {
  for (const auto [figure, style, name] : lines) {
    plot.shapes += markup(R"(<polyline class="{}" data-line="{}"/>)", style, figure);
    plot.legend += svg::legend_key(style, name);
  }
  plot.marks = markup(R"(<circle class="ink0" r="5"/>)");
  const auto range = [](const Axis& axis) {
    return markup("{} {} {}", axis.low, axis.high, axis.is_logarithmic ? "log" : "linear");
  };
  return markup(R"(<div class="live" data-over="{}" data-x="{}" data-y="{}">{}</div>)", over,
                range(plot.x), range(plot.y), plot.draw());
}

Markup readings(std::initializer_list<std::pair<const char*, const char*>> figures) {
  Markup entries;
  for (const auto& [figure, name] : figures)
    entries += markup(R"(<div><dt>{}</dt><dd data-figure="{}"></dd></div>)", name, figure);
  return markup(R"(<dl class="figures">{}</dl>)", entries);
}

}  // namespace

std::string ring_lab(const simulate::IdealRing& ring) {
  const Axis ranks = Axis::octaves(Unit::count, 2, std::max(32768, ring.ranks));
  const Axis sizes = Axis::octaves(Unit::bytes, std::clamp<double>(ring.bytes, 1, kKiB),
                                   std::max<double>(ring.bytes, 32 * kGiB));
  const double seconds = ring.seconds() > 0 ? ring.seconds() : 1;
  const Axis times =
      Axis::decades(Unit::seconds, std::min(1e-6, seconds), std::max(100.0, seconds));

  html::Page page("All-reduce on an ideal ring",
                  {html::Tone::neutral, "T = 2(n\u22121)a + 2(n\u22121)S/(nB)",
                   "The ring takes 2(n\u22121) steps. In each step, every rank waits for the "
                   "latency and then sends 1/n of the message to the next rank."});
  page.section("The ring");
  page.add(markup("<noscript><p>The sliders need JavaScript.</p></noscript>"));
  page.add(sliders(ring, ranks, sizes));
  page.add(readings({{"seconds", "Time"},
                     {"latency_seconds", "Latency, 2(n\u22121)a"},
                     {"bandwidth_seconds", "Transfer, 2(n\u22121)S/(nB)"},
                     {"algbw", "Algorithm bandwidth"},
                     {"busbw", "Bus bandwidth"}}));
  page.add(
      markup(R"(<p id="advice" aria-live="polite"></p><div class="plots">{}{}</div>)",
             live_plot({"Time by number of ranks", ranks, times}, "ranks",
                       {{"seconds", "ink0", "time"},
                        {"latency_seconds", "ink1 dashed", "latency"},
                        {"bandwidth_seconds", "ink2 dashed", "transfer"}}),
             live_plot({"Link utilisation by message size", sizes, Axis::linear(Unit::fraction, 1)},
                       "bytes", {{"utilisation", "ink0", "bus bandwidth divided by B"}})));
  page.section("Traffic");
  page.add(readings({{"steps", "Steps"},
                     {"bytes_sent_per_rank", "Sent per rank"},
                     {"bytes_on_wire", "Sent by all ranks"},
                     {"crossover_bytes", "Size at which latency equals transfer time"}}));
  page.add(markup(R"(<pre id="command"></pre>)"));
  return page.html(html::kLabScript);
}

}  // namespace ringway::report
