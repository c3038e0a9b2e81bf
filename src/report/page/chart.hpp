// Curves over message size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/page/markup.hpp"
#include "report/page/plot.hpp"

namespace ringway::report::page {

struct Point {
  double bytes;
  double value;
};

struct Series {
  enum class Stroke {
    dotted_line,  ///< With a dot on each point, as for measurements.
    line,
    dashes,
  };

  std::string name;
  /// In any order. Those that the axes cannot show, such as a size of 0, are left out, and of very
  /// many only the local extremes stay.
  std::vector<Point> points{};
  Stroke stroke = Stroke::dotted_line;
};

/// The area between two curves.
struct Band {
  std::string name;
  std::vector<Point> low{};
  std::vector<Point> high{};
};

struct Chart {
  std::string title;
  Unit unit = Unit::gigabytes_a_second;
  bool is_logarithmic = false;   ///< The values' axis. That of the sizes always is.
  std::vector<Series> series{};  ///< Their order decides their colours.
  std::optional<Band> band{};
  double marked_bytes = 0;  ///< The size that the rest of the page is about.
};

/// Empty if no chart has a point.
Markup draw_charts(std::vector<Chart> charts);

}  // namespace ringway::report::page
