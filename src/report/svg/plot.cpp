#include "report/svg/plot.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "report/text/numbers.hpp"

namespace ringway::report::svg {
namespace {

constexpr int kMaxSteps = 5;
constexpr int kMaxOctaveTicks = 8;
/// With more ticks than this, a narrow screen labels only every second tick.
constexpr std::size_t kMaxNarrowTicks = 4;

}  // namespace

std::string format_value(double value, Unit unit) {
  if (unit == Unit::seconds) return format_seconds(value);
  if (unit == Unit::bytes) return format_amount(value);
  if (unit == Unit::fraction) return percent(value);
  return value >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

Axis Axis::linear(Unit unit, double highest) {
  if (!std::isnormal(highest / kMaxSteps)) highest = 1;
  const double power = std::pow(10, std::floor(std::log10(highest / kMaxSteps)));
  double step = power;
  for (const double factor : {2.0, 2.5, 5.0, 10.0}) {
    if (step * kMaxSteps < highest) step = factor * power;
  }
  Axis axis{unit, false, 0, 0, {0}};
  while (axis.high < highest) {
    axis.high = step * static_cast<double>(axis.ticks.size());
    axis.ticks.push_back(axis.high);
  }
  return axis;
}

Axis Axis::decades(Unit unit, double lowest, double highest) {
  const int first = static_cast<int>(std::floor(std::log10(lowest)));
  const int last = std::max(first + 1, static_cast<int>(std::ceil(std::log10(highest))));
  const int step = ((last - first - 1) / (kMaxSteps + 1)) + 1;
  Axis axis{unit, true, std::pow(10, first), std::pow(10, last)};
  for (int power = first; power <= last; ++power) {
    if (power % step == 0) axis.ticks.push_back(std::pow(10, power));
  }
  return axis;
}

Axis Axis::octaves(Unit unit, double lowest, double highest) {
  const int last = static_cast<int>(std::ceil(std::log2(highest)));
  const int first = std::min(last - 1, static_cast<int>(std::floor(std::log2(lowest))));
  int step = 1;
  for (const int longer : {2, 5, 10, 20}) {
    if (last - first >= step * kMaxOctaveTicks) step = longer;
  }
  Axis axis{unit, true, std::exp2(first), std::exp2(last)};
  for (int power = first; power <= last; ++power) {
    if (power % step == 0) axis.ticks.push_back(std::exp2(power));
  }
  return axis;
}

double Axis::percent(double value) const {
  return 100 * (is_logarithmic ? std::log(value / low) / std::log(high / low)
                               : (value - low) / (high - low));
}

Markup legend_key(std::string_view style, std::string_view name) {
  return markup(R"(<li><i class="{}"></i>{}</li>)", style, name);
}

Markup Plot::draw() const {
  Markup grid;
  for (const double tick : y.ticks) {
    grid += markup(R"(<line x2="100%" y1="{0:.4g}%" y2="{0:.4g}%"/>)"
                   R"(<text class="y" x="-8" y="{0:.4g}%">{1}</text>)",
                   100 - y.percent(tick), format_value(tick, y.unit));
  }
  for (bool is_minor = false; const double tick : x.ticks) {
    grid += markup(R"(<line x1="{0:.4g}%" x2="{0:.4g}%" y2="100%"/>)"
                   R"(<text{2} x="{0:.4g}%" y="100%" dy="18">{1}</text>)",
                   x.percent(tick), format_value(tick, x.unit), is_minor ? " class=minor" : "");
    is_minor = !is_minor && x.ticks.size() > kMaxNarrowTicks;
  }
  return markup(R"(<figure class="plot"><figcaption>{0}</figcaption><div class="area">)"
                R"(<svg role="img" aria-label="{0}"><g class="grid">{1}</g>)"
                R"(<svg viewBox="0 -100 100 100" preserveAspectRatio="none">)"
                R"svg(<g class="shapes" transform="scale(1 -1)">{2}</g></svg>{3}</svg></div>)svg"
                R"(<ul class="legend">{4}</ul></figure>)",
                title, grid, shapes, marks, legend);
}

}  // namespace ringway::report::svg
