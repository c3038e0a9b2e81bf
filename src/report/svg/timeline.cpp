#include "report/svg/timeline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/units.hpp"
#include "report/svg/plot.hpp"
#include "report/text/numbers.hpp"
#include "report/text/table.hpp"

namespace ringway::report::svg {
namespace {

constexpr std::size_t kMaxTracks = 24;
constexpr std::size_t kMaxBars = 100;
constexpr int kColumns = 100;

bool takes_time(const Bar& bar) {
  return std::isfinite(bar.end - bar.start) && bar.end > bar.start;
}

/// Chooses the tracks to draw. Marked tracks get at most three quarters of the room if there are
/// others to compare them with.
std::vector<const Track*> shown_tracks(const std::vector<Track>& tracks) {
  std::vector<const Track*> marked;
  std::vector<const Track*> others;
  for (const Track& track : tracks) (track.is_marked ? marked : others).push_back(&track);
  std::vector<const Track*> shown;
  const auto sample = [&](const std::vector<const Track*>& some, std::size_t room) {
    const std::size_t count = std::min(room, some.size());
    for (std::size_t index = 0; index < count; ++index)
      shown.push_back(some[index * some.size() / count]);
  };
  sample(marked, kMaxTracks - std::min(kMaxTracks / 4, others.size()));
  sample(others, kMaxTracks - shown.size());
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

  Markup track(const Track& track) {
    return markup(R"(<div class="track{}"><span>{}</span><svg>{}</svg><span>{}</span></div>)"
                  "\n",
                  track.is_marked ? " stands-out" : "", track.name,
                  track.bars.size() > kMaxBars ? draw_fractions(track) : draw_bars(track),
                  track.note);
  }

  [[nodiscard]] Markup scale() const {
    Markup labels;
    for (const double tick : axis_.ticks) {
      // Each label is shifted left in proportion to its position, so that it stays within the axis.
      labels +=
          markup(R"svg(<line x1="{0:.2f}%" x2="{0:.2f}%" y2="4"/><text x="{0:.2f}%" y="16" )svg"
                 R"svg(style="translate:-{0:.0f}%">{1}</text>)svg",
                 axis_.percent(tick), format_seconds(tick));
    }
    return markup(R"(<div class="track scale"><span></span><svg class="grid">{}</svg></div>)",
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
  /// Returns the colour of a bar. All kinds beyond the palette get the last colour.
  std::size_t ink_of(const Bar& bar) {
    const std::size_t index = std::ranges::find(kinds_, bar.kind) - kinds_.begin();
    if (index == kinds_.size() && index <= kInks) kinds_.push_back(bar.kind);
    const std::size_t ink = std::min(index, kInks - 1);
    is_used_.at(ink) = true;
    return ink;
  }

  [[nodiscard]] double percent(double time) const { return axis_.percent(time - origin_); }

  Markup draw_bars(const Track& track) {
    Markup draw_bars;
    for (const Bar& bar : track.bars) {
      if (!takes_time(bar)) continue;
      draw_bars +=
          markup(R"(<rect class="ink{}" x="{:.2f}%" width="{:.3g}%" height="100%">)"
                 "<title>{}: {}</title></rect>",
                 ink_of(bar), percent(bar.start), percent(bar.end) - percent(bar.start),
                 bar.label.empty() ? bar.kind : bar.label, format_seconds(bar.end - bar.start));
    }
    return draw_bars;
  }

  /// Draws a dense track as columns, in which the kinds are stacked by the time that they take.
  Markup draw_fractions(const Track& track) {
    std::vector<std::array<double, kInks>> columns(kColumns);
    for (const Bar& bar : track.bars) {
      if (!takes_time(bar)) continue;
      const std::size_t ink = ink_of(bar);
      const double left = percent(bar.start) * kColumns / 100;
      const double right = percent(bar.end) * kColumns / 100;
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
  const std::vector<const Track*> shown = shown_tracks(timeline.tracks);
  double origin = std::numeric_limits<double>::infinity();
  double end = -origin;
  bool is_dense = false;
  bool needs_legend = false;
  for (const Track* const track : shown) {
    is_dense = is_dense || track->bars.size() > kMaxBars;
    for (const Bar& bar : track->bars) {
      if (!takes_time(bar)) continue;
      needs_legend = needs_legend || bar.kind != track->name;
      origin = std::min(origin, bar.start);
      end = std::max(end, bar.end);
    }
  }
  if (end < origin) return {};

  TimelineDrawing drawing(timeline.kinds, origin, end);
  Markup tracks;
  for (const Track* const track : shown) tracks += drawing.track(*track);
  Markup notes;
  if (shown.size() < timeline.tracks.size())
    notes += markup("{} of {} rows are shown. ", shown.size(), timeline.tracks.size());
  if (is_dense)
    notes += markup(
        "In rows with too many events to draw, the height of a colour is its fraction of the "
        "time.");
  return markup(R"(<figure><div class="tracks">{}{}</div>{}<p class="aside">{}</p></figure>)",
                tracks, drawing.scale(), needs_legend ? drawing.legend() : Markup{}, notes);
}

}  // namespace ringway::report::svg
