// Whether the links can carry given channels. NCCL does not check those of a graph file.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

struct Fit {
  struct Overload {
    int link;
    double load;
  };
  std::vector<Overload> overloads;  ///< The worst first.
  bool lacks_path = false;          ///< Between two devices that follow each other.
  double scale = 0;                 ///< The largest factor on the speeds with which they fit.

  [[nodiscard]] bool fits() const { return overloads.empty() && !lacks_path; }
};

Fit check_fit(const topology::View& view, const Channels& channels);

}  // namespace ringway::channels
