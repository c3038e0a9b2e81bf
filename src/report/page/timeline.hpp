// Who did what when.
#pragma once

#include <string>
#include <vector>

#include "report/page/markup.hpp"

namespace ringway::report::page {

struct Span {
  double start;  ///< In seconds, from any origin.
  double end;
  std::string kind;  ///< Names its colour in the legend.
  std::string label{};
};

struct Lane {
  std::string name;
  /// Of very many, the lane shows the share of each kind over time.
  std::vector<Span> spans{};
  std::string note{};      ///< At its end, such as a total.
  bool is_marked = false;  ///< It stands out, and is the last to be left out.
};

struct Timeline {
  std::vector<Lane> lanes{};  ///< Of many, the marked ones and an even sample are shown.
  /// In the order of their colours: blue, orange, green, purple, yellow, grey. Others follow as
  /// they appear.
  std::vector<std::string> kinds{};
};

/// Empty if no span takes time.
Markup draw_timeline(const Timeline& timeline);

}  // namespace ringway::report::page
