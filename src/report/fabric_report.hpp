// Renders the answer of `ringway fabric`.
#pragma once

#include <string>

#include "fabric/cluster.hpp"

namespace ringway::report {

/// The table has one row for each group of switches with the same ports.
std::string fabric_table(const fabric::Cluster& cluster);
/// The JSON lists every host, switch, link and background flow.
std::string fabric_json(const fabric::Cluster& cluster);

}  // namespace ringway::report
