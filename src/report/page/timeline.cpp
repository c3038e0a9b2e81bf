#include "report/page/timeline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/units.hpp"
#include "report/page/plot.hpp"

namespace ringway::report::page {
namespace {

constexpr std::size_t kMaxLanes = 24;
constexpr std::size_t kMaxSpans = 100;
constexpr int kColumns = 100;

bool takes_time(const Span& span) {
  return std::isfinite(span.end - span.start) && span.end > span.start;
}

/// Marked lanes take at most three quarters of the room if there are others to compare them with.
std::vector<const Lane*> shown_lanes(const std::vector<Lane>& lanes) {
  std::vector<const Lane*> marked;
  std::vector<const Lane*> others;
  for (const Lane& lane : lanes) (lane.is_marked ? marked : others).push_back(&lane);
  std::vector<const Lane*> shown;
  const auto sample = [&](const std::vector<const Lane*>& some, std::size_t room) {
    const std::size_t count = std::min(room, some.size());
    for (std::size_t index = 0; index < count; ++index)
      shown.push_back(some[index * some.size() / count]);
  };
  sample(marked, kMaxLanes - std::min(kMaxLanes / 4, others.size()));
  sample(others, kMaxLanes - shown.size());
  std::ranges::sort(shown);
  return shown;
}

class TimelineDrawing {
 public:
  TimelineDrawing(std::vector<std::string> kinds, double origin, double end)
      : kinds_(std::move(kinds)),
        origin_(origin),
        axis_(Axis::linear(Unit::seconds, end - origin)) {
    axis_.high = end - origin;
    std::erase_if(axis_.ticks, [&](double tick) { return tick > axis_.high; });
  }

  Markup lane(const Lane& lane) {
    return markup(R"(<div class="lane{}"><span>{}</span><svg>{}</svg><span>{}</span></div>)"
                  "\n",
                  lane.is_marked ? " stands-out" : "", lane.name,
                  lane.spans.size() > kMaxSpans ? shares(lane) : bars(lane), lane.note);
  }

  [[nodiscard]] Markup scale() const {
    Markup labels;
    for (const double tick : axis_.ticks) {
      // A label slides as far along itself as it lies along the axis, and so stays within that.
      labels +=
          markup(R"svg(<line x1="{0:.2f}%" x2="{0:.2f}%" y2="4"/><text x="{0:.2f}%" y="16" )svg"
                 R"svg(style="translate:-{0:.0f}%">{1}</text>)svg",
                 axis_.percent(tick), format_seconds(tick));
    }
    return markup(R"(<div class="lane scale"><span></span><svg class="grid">{}</svg></div>)",
                  labels);
  }

  [[nodiscard]] Markup legend() const {
    Markup keys;
    for (std::size_t ink = 0; ink < kInks; ++ink) {
      if (!is_used_.at(ink)) continue;
      keys += legend_key(fmt::format("ink{} block", ink),
                         ink + 1 == kInks && kinds_.size() > kInks ? "other" : kinds_[ink]);
    }
    return markup(R"(<ul class="legend">{}</ul>)", keys);
  }

 private:
  /// The last colour is for all further kinds.
  std::size_t ink_of(const Span& span) {
    const std::size_t index = std::ranges::find(kinds_, span.kind) - kinds_.begin();
    if (index == kinds_.size() && index <= kInks) kinds_.push_back(span.kind);
    const std::size_t ink = std::min(index, kInks - 1);
    is_used_.at(ink) = true;
    return ink;
  }

  [[nodiscard]] double percent(double time) const { return axis_.percent(time - origin_); }

  Markup bars(const Lane& lane) {
    Markup bars;
    for (const Span& span : lane.spans) {
      if (!takes_time(span)) continue;
      bars += markup(R"(<rect class="ink{}" x="{:.2f}%" width="{:.3g}%" height="100%">)"
                     "<title>{}: {}</title></rect>",
                     ink_of(span), percent(span.start), percent(span.end) - percent(span.start),
                     span.label.empty() ? span.kind : span.label,
                     format_seconds(span.end - span.start));
    }
    return bars;
  }

  /// In each column, the kinds are stacked by the time that they take.
  Markup shares(const Lane& lane) {
    std::vector<std::array<double, kInks>> columns(kColumns);
    for (const Span& span : lane.spans) {
      if (!takes_time(span)) continue;
      const std::size_t ink = ink_of(span);
      const double left = percent(span.start) * kColumns / 100;
      const double right = percent(span.end) * kColumns / 100;
      for (int column = static_cast<int>(left); column < kColumns && column < right; ++column)
        columns[column].at(ink) += std::min(right, column + 1.0) - std::max<double>(left, column);
    }
    std::array<Markup, kInks> outlines;
    for (int column = 0; column < kColumns; ++column) {
      const double whole =
          std::max(1.0, std::accumulate(columns[column].begin(), columns[column].end(), 0.0));
      long top = 0;
      for (std::size_t ink = 0; ink < kInks; ++ink) {
        const long height = std::lround(100 * columns[column].at(ink) / whole);
        top += height;
        if (height > 0) outlines.at(ink) += markup("M{} {}h1v{}h-1", column, 100 - top, height);
      }
    }
    Markup paths;
    for (std::size_t ink = 0; ink < kInks; ++ink) {
      if (!outlines.at(ink).html.empty())
        paths += markup(R"(<path class="ink{}" d="{}"/>)", ink, outlines.at(ink));
    }
    return markup(R"(<svg viewBox="0 0 {} 100" preserveAspectRatio="none">{}</svg>)", kColumns,
                  paths);
  }

  std::vector<std::string> kinds_;
  std::array<bool, kInks> is_used_{};
  double origin_;
  Axis axis_;
};

}  // namespace

Markup draw_timeline(const Timeline& timeline) {
  const std::vector<const Lane*> shown = shown_lanes(timeline.lanes);
  double origin = std::numeric_limits<double>::infinity();
  double end = -origin;
  bool is_crowded = false;
  bool needs_legend = false;
  for (const Lane* const lane : shown) {
    is_crowded = is_crowded || lane->spans.size() > kMaxSpans;
    for (const Span& span : lane->spans) {
      if (!takes_time(span)) continue;
      needs_legend = needs_legend || span.kind != lane->name;
      origin = std::min(origin, span.start);
      end = std::max(end, span.end);
    }
  }
  if (end < origin) return {};

  TimelineDrawing drawing(timeline.kinds, origin, end);
  Markup lanes;
  for (const Lane* const lane : shown) lanes += drawing.lane(*lane);
  Markup notes;
  if (shown.size() < timeline.lanes.size())
    notes += markup("{} of {} lanes are shown. ", shown.size(), timeline.lanes.size());
  if (is_crowded)
    notes += markup("Where spans are too many to draw, heights are shares of the time.");
  return markup(R"(<figure><div class="lanes">{}{}</div>{}<p class="aside">{}</p></figure>)", lanes,
                drawing.scale(), needs_legend ? drawing.legend() : Markup{}, notes);
}

}  // namespace ringway::report::page
