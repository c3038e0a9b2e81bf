// Groups the switches of a cluster by the ports that they use.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabric/cluster.hpp"

namespace ringway::fabric {

/// The map gives the number of ports for each line rate, which is in bits per second.
using PortCounts = std::map<double, int>;

/// Switches that have the same ports.
struct SwitchGroup {
  std::vector<std::string> names;  ///< The names are in natural order.
  PortCounts to_hosts;
  PortCounts to_switches;

  /// Returns the rate to hosts divided by the rate to switches. Returns nothing unless that is
  /// above 1, or if no port leads to a switch.
  [[nodiscard]] std::optional<double> oversubscription() const;
};

/// The switches that have hosts come first.
std::vector<SwitchGroup> group_switches(const Cluster& cluster);

}  // namespace ringway::fabric
