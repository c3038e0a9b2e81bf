#pragma once

#include <functional>
#include <string>

#include "schedule/schedule.hpp"
#include "simulate/network.hpp"

namespace ringway::simulate {

/// A schedule with a size and a place.
struct Operation {
  std::string name;
  schedule::Schedule schedule;
  double bytes = 0;     ///< Of the vector, or of all the shares.
  int slices = 1;       ///< More only where they make a pipeline.
  double widening = 1;  ///< How much larger a partial result is than its elements.
  bool is_background =
      false;  ///< It starts again at its end, and the simulation does not wait for it.
  std::function<RouteEnd(int participant, int channel)> end{};
};

}  // namespace ringway::simulate
