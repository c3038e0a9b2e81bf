// Axes, and the frame round a plot. Positions are percentages, so that a plot takes the width that
// it gets while its text keeps its size.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/page/markup.hpp"

namespace ringway::report::page {

/// The style sheet has the colours ink0, ink1 and so on.
inline constexpr std::size_t kInks = 6;

enum class Unit { gigabytes_a_second, seconds, bytes, count, share };

std::string format_value(double value, Unit unit);

struct Axis {
  Unit unit;
  bool is_logarithmic;
  double low;
  double high;
  std::vector<double> ticks{};

  /// From 0 to a round number.
  static Axis linear(Unit unit, double most);
  /// Between powers of ten.
  static Axis decades(Unit unit, double least, double most);
  /// Between powers of two.
  static Axis octaves(Unit unit, double least, double most);

  /// 0 at `low`, and 100 at `high`.
  [[nodiscard]] double percent(double value) const;
};

/// An entry of a legend. `style` has the classes of its swatch.
Markup legend_key(std::string_view style, std::string_view name);

struct Plot {
  std::string title;
  Axis x;
  Axis y;
  Markup legend{};
  Markup shapes{};  ///< SVG on a square of 100 that is stretched, with y up.
  Markup marks{};   ///< SVG over that, which keeps its shape, with y down.

  [[nodiscard]] Markup draw() const;
};

}  // namespace ringway::report::page
