// The simulator's input: one collective operation, placed on a network.
#pragma once

#include <functional>
#include <string>

#include "schedule/schedule.hpp"
#include "simulate/network.hpp"

namespace ringway::simulate {

/// An operation is a schedule, a size, and the place of each participant.
struct Operation {
  std::string name;
  schedule::Schedule schedule;
  double bytes = 0;     ///< This is the size of the vector, or of all the blocks together.
  int slices = 1;       ///< More than one slice makes a pipeline.
  double widening = 1;  ///< A partial result is this many times as large as the caller's data.
  /// A background operation starts again whenever it ends, and the simulation does not wait for it.
  /// All other operations are in the *foreground*.
  bool is_background = false;
  /// This function says where a participant's connections on a channel begin and end.
  std::function<RouteEnd(int participant, int channel)> end{};
};

}  // namespace ringway::simulate
