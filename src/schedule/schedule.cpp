#include "schedule/schedule.hpp"

namespace ringway::schedule {

std::vector<Step> unrolled(const std::vector<Step>& steps) {
  std::vector<Step> flat;
  for (const Step& step : steps) {
    const auto [times, shift, within] = step.repeat;
    Step once = step;
    once.repeat = {};
    for (int time = 0; time < times; ++time) {
      flat.push_back(once);
      const int moved = once.pieces.first - within.first + shift + within.count;
      once.pieces.first = within.first + (moved % within.count);
    }
  }
  return flat;
}

}  // namespace ringway::schedule
