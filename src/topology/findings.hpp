// What looks wrong with a machine.
#pragma once

#include <string>
#include <vector>

#include "topology/graph.hpp"

namespace ringway::topology {

struct Finding {
  std::string text;
  std::vector<int> nodes{};  ///< Those that it is about.
};

std::vector<Finding> find_faults(const Graph& graph);

}  // namespace ringway::topology
