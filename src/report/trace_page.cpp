#include "report/trace_page.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "report/svg/timeline.hpp"

namespace ringway::report {
namespace {

// In the order of their colours.
constexpr auto kWire = "waiting for data on its way";
constexpr auto kLate = "late";
constexpr auto kWork = "working";
constexpr auto kSlow = "waiting on a slow connection";
constexpr auto kSender = "waiting for a rank to send";

bool is_slow(const explain::TraceDiagnosis& diagnosis, const explain::Message& message) {
  const auto& host_of = diagnosis.timeline->host_of;
  return diagnosis.bottleneck &&
         std::ranges::binary_search(diagnosis.bottleneck->ways,
                                    std::pair{host_of[message.from], host_of[message.to]});
}

/// By receiver.
std::map<int, std::vector<svg::Bar>> waits_in(const explain::TraceDiagnosis& diagnosis,
                                              std::uint32_t sequence) {
  std::map<int, std::vector<svg::Bar>> waits;
  for (const explain::Message& message : diagnosis.timeline->messages) {
    if (message.sequence != sequence || message.wait.seconds() <= 0) continue;
    const double posted = std::clamp(message.posting.end, message.wait.start, message.wait.end);
    waits[message.to].push_back({message.wait.start, posted, kSender});
    waits[message.to].push_back(
        {posted, message.wait.end, is_slow(diagnosis, message) ? kSlow : kWire});
  }
  return waits;
}

/// Waits for several senders overlap, and the one that ends first has the time. The rest is work.
void fill(svg::Track& lane, explain::Span call, std::vector<svg::Bar> waits) {
  std::ranges::stable_sort(waits, {}, &svg::Bar::end);
  double now = call.start;
  const auto go_on = [&](double until, const std::string& kind) {
    if (until <= now) return;
    if (lane.bars.empty() || lane.bars.back().kind != kind) lane.bars.push_back({now, now, kind});
    lane.bars.back().end = now = until;
  };
  for (const svg::Bar& wait : waits) {
    go_on(wait.start, kWork);
    go_on(wait.end, wait.kind);
  }
  go_on(call.end, kWork);
}

}  // namespace

void draw_example_call(html::Page& page, const explain::TraceDiagnosis& diagnosis) {
  const auto& late = diagnosis.lateness;
  const explain::Meeting* meeting =
      diagnosis.kinds.empty() ? nullptr : diagnosis.kinds.front().example;
  if (late && late->exposed > diagnosis.bottleneck_cost) meeting = late->example;
  if (meeting == nullptr) return;
  const std::uint32_t sequence = meeting->visits.front().call->sequence;
  auto waits = waits_in(diagnosis, sequence);

  svg::Timeline drawn{.kinds = {kWire, kLate, kWork, kSlow, kSender}};
  for (const explain::Visit& visit : meeting->visits) {
    svg::Track lane{
        .name = fmt::format("rank {} on {}", visit.rank, diagnosis.timeline->host_name(visit.rank)),
        .note = format_seconds(visit.span.seconds())};
    if (late && meeting == late->example && std::ranges::binary_search(late->ranks, visit.rank))
      lane.bars.push_back({visit.span.start - late->usual, visit.span.start, kLate});
    fill(lane, visit.span, std::move(waits[visit.rank]));
    lane.is_marked = std::ranges::any_of(
        lane.bars, [](const svg::Bar& span) { return span.kind == kLate || span.kind == kSlow; });
    drawn.tracks.push_back(std::move(lane));
  }
  page.heading(fmt::format("Call {}, rank by rank", sequence));
  page.add(svg::draw_timeline(drawn));
}

}  // namespace ringway::report
