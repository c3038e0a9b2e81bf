#include "report/model_report.hpp"

#include <fmt/core.h>

#include "base/collective.hpp"
#include "report/json.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"

namespace ringway::report {
namespace {

using simulate::IdealRing;

double algbw(const IdealRing& ring) { return gigabytes_per_second(ring.bytes, ring.seconds()); }
double busbw(const IdealRing& ring) {
  return algbw(ring) * bus_factor(Collective::all_reduce, ring.ranks);
}

std::string in_detail(const IdealRing& ring) {
  const double sent = ring.bytes_sent_by_a_rank();
  std::string text =
      fmt::format("Ideal ring: n = {}, S = {}, B = {:g} GB/s ({}), a = {}\n\n", ring.ranks,
                  format_amount(ring.bytes), ring.bandwidth.bytes_per_second() / 1e9,
                  format_rate(ring.bandwidth), format_seconds(ring.latency));
  text += columns({{"latency", "2(n-1)a", format_seconds(ring.latency_term()),
                    fmt::format("{} steps", ring.steps())},
                   {"bandwidth", "2(n-1)S/(nB)", format_seconds(ring.bandwidth_term()),
                    fmt::format("{} a step", format_amount(ring.bytes / ring.ranks))},
                   {"time", "T", format_seconds(ring.seconds()),
                    fmt::format("algbw {:.4g} GB/s, busbw {:.4g} GB/s", algbw(ring), busbw(ring))}},
                  "<<><");
  text += '\n' + wrapped(fmt::format("A rank holds {}. It sends {} and receives as much, and all "
                                     "ranks together put {} on the wire.",
                                     format_amount(ring.bytes), format_amount(sent),
                                     format_amount(sent * ring.ranks)));
  if (ring.latency == 0) return text + "A step is taken to start at no cost (--latency).\n";
  return text + fmt::format("Latency is the larger term below {}.\n",
                            format_amount(ring.crossover_bytes()));
}

Json figures(const IdealRing& ring) {
  return {{"ranks", ring.ranks},
          {"bytes", static_cast<std::uint64_t>(ring.bytes)},
          {"bandwidth", ring.bandwidth.bytes_per_second() / 1e9},
          {"latency", ring.latency},
          {"steps", ring.steps()},
          {"seconds", ring.seconds()},
          {"latency_seconds", ring.latency_term()},
          {"bandwidth_seconds", ring.bandwidth_term()},
          {"bytes_sent_per_rank", ring.bytes_sent_by_a_rank()},
          {"bytes_on_wire", ring.bytes_sent_by_a_rank() * ring.ranks},
          {"crossover_bytes", ring.crossover_bytes()},
          {"algbw", algbw(ring)},
          {"busbw", busbw(ring)}};
}

}  // namespace

std::string ModelReport::table() const {
  if (rings.size() == 1) return in_detail(rings.front());
  Rows rows{
      {"n", "S", "B GB/s", "a", "latency", "bandwidth", "time", "a rank sends", "algbw", "busbw"}};
  for (const IdealRing& ring : rings) {
    rows.push_back({std::to_string(ring.ranks), format_amount(ring.bytes),
                    fmt::format("{:g}", ring.bandwidth.bytes_per_second() / 1e9),
                    format_seconds(ring.latency), format_seconds(ring.latency_term()),
                    format_seconds(ring.bandwidth_term()), format_seconds(ring.seconds()),
                    format_amount(ring.bytes_sent_by_a_rank()), fmt::format("{:.4g}", algbw(ring)),
                    fmt::format("{:.4g}", busbw(ring))});
  }
  return columns(rows, ">>>>>>>>>>");
}

std::string ModelReport::json() const {
  Json whole{{"format", 1}};
  whole.update(figures(rings.front()));
  for (const IdealRing& ring : rings) whole["results"].push_back(figures(ring));
  return printed(whole);
}

}  // namespace ringway::report
