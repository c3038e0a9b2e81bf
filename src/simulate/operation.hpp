// The simulator's input: one collective operation, placed on a network.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schedule/schedule.hpp"
#include "simulate/network.hpp"

namespace ringway::simulate {

inline constexpr std::size_t kMaxSlices = 1'000'000'000;

/// An operation is a schedule, a size, and the place of each participant.
struct Operation {
  std::string name;
  schedule::Schedule schedule;
  double bytes = 0;  ///< This is the size of the vector, or of all the blocks together.
  int slices = 1;    ///< More than one slice makes a pipeline.
  int strands = 1;   ///< See schedule/pipeline.hpp.
  /// No rank can run ahead of the others, so fewer and larger slices take about the same time.
  bool is_lockstep = false;
  int flows = 1;  ///< A connection between hosts has this many flows.
  /// A flow has at most this many bytes unacknowledged, unless the cluster has its own window.
  std::optional<std::size_t> window{};
  /// Each rank enters the call this many seconds late. If the list is empty, none is late.
  std::vector<double> delays{};
  double widening = 1;  ///< A partial result is this many times as large as the caller's data.
  /// A background operation starts again whenever it ends, and the simulation does not wait for it.
  /// All other operations are in the *foreground*.
  bool is_background = false;
  /// This function says where a participant's connections on a channel begin and end.
  std::function<RouteEnd(int participant, int channel)> end{};
};

}  // namespace ringway::simulate
