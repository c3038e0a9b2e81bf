// Checks a machine for signs of faulty or misconfigured hardware, such as a slow PCIe link.
#pragma once

#include <string>
#include <vector>

#include "topology/graph.hpp"

namespace ringway::topology {

struct Anomaly {
  std::string text;
  std::vector<int> nodes{};  ///< These nodes of the graph are affected.
};

std::vector<Anomaly> find_anomalies(const Graph& graph);

}  // namespace ringway::topology
