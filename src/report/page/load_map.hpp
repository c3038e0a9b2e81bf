// What a simulation put on the links, as a graph in tiers that can be drawn.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/job.hpp"

namespace ringway::report::page {

struct LoadMap {
  /// Of a host.
  enum class Role { none, in_job, other_traffic, idle };

  /// A switch, a host or a device, or several that are alike.
  struct Part {
    std::string_view noun;
    std::vector<std::string> names;
    int tier = 0;  ///< From the bottom.
    Role role = Role::none;
    bool binds_inside = false;
  };
  /// One direction of the cables between two parts.
  struct Bundle {
    int from;
    int to;
    int cables = 1;
    double capacity = 0;  ///< Of all of them.
    double own_bytes = 0;
    double other_bytes = 0;
    double load = 0;      ///< Of the busiest.
    int bottlenecks = 0;  ///< How many of them.
  };

  std::vector<Part> parts{};
  std::vector<Bundle> bundles{};
};

/// A load in one of a few steps: 0 is idle, and `kLoadSteps` all but full.
inline constexpr int kLoadSteps = 5;
int step_of(double load);

/// Every host and switch.
LoadMap map_fabric(const simulate::Network& network, const plan::Job& job,
                   const simulate::Outcome& outcome);
/// The devices of a host that carry something.
LoadMap map_host(const simulate::Network& network, const simulate::Outcome& outcome, int host);

/// Joins parts, tier by tier and no more than it must, until they can be drawn. Those with a
/// binding link are never joined with those without one. The parts come from the top left.
LoadMap fold(const LoadMap& map);

}  // namespace ringway::report::page
