#pragma once

#include <string>

#include "fabric/cluster.hpp"

namespace ringway::report {

/// A row for each kind of switch.
std::string fabric_table(const fabric::Cluster& cluster);
/// Every host, link and competing flow.
std::string fabric_json(const fabric::Cluster& cluster);

}  // namespace ringway::report
