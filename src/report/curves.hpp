// Adds charts of a job's time and bus bandwidth over a range of sizes to a page.
#pragma once

#include <string>
#include <vector>

#include "plan/curve.hpp"
#include "report/html/page.hpp"
#include "report/svg/chart.hpp"

namespace ringway::report {

struct TimingCurve {
  std::string name;
  std::vector<plan::Timing> timings;
  svg::Series::Stroke stroke = svg::Series::Stroke::dotted_line;
};

/// Adds a section with both charts, unless the first curve is empty.
void add_curves(html::Page& page, const plan::Job& job, const std::vector<TimingCurve>& curves);

}  // namespace ringway::report
