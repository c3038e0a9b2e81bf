// Checks whether the links can carry given channels. NCCL does not check the channels of a graph
// file.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/system.hpp"

namespace ringway::channels {

struct Fit {
  struct Overload {
    int link;
    double load;
  };
  std::vector<Overload> overloads;  ///< The most overloaded link comes first.
  bool lacks_path = false;  ///< Two consecutive devices of a channel have no path between them.
  double scale = 0;  ///< The channels fit if their speeds are multiplied by at most this factor.

  [[nodiscard]] bool fits() const { return overloads.empty() && !lacks_path; }
};

Fit check_fit(const topology::System& system, const Channels& channels);

}  // namespace ringway::channels
