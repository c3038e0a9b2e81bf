// Turns a collective and an algorithm into a schedule. This is the entry to the layer.
#pragma once

#include <memory>
#include <string>

#include <ringway/options.hpp>

#include "schedule/placement.hpp"
#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// A method is an algorithm with every choice made: one pattern, which runs either among all ranks
/// or, if `two_level` is set, only between groups of ranks, such as the hosts.
struct Method {
  Algorithm pattern = Algorithm::one_shot;
  bool two_level = false;
  /// Transfers inside the groups are direct, unless this is positive and there is a single host.
  /// The lowest groups then pass their columns round a ring. In an all-reduce on one tier, at most
  /// this many groups work at a time.
  int rings = 0;
  /// In a two-level schedule, the ranks of each of `Placement::cpus` form a group, and one of them
  /// works for all.
  bool leads_by_cpu = false;
  /// With that, a CPU that has just two ranks is led by its second rank, and not by its first.
  bool second_leads = false;
  /// In a flat schedule on a single host, the members alternate between `Placement::cpus`.
  bool alternates_cpus = false;

  bool operator==(const Method&) const = default;
};

/// Returns a name such as "ring", "direct (one-shot)" or "two-level (ring)".
std::string describe(Collective collective, Method method);

/// Gather, scatter, all-to-all, send and receive always use direct transfers, and ignore `method`.
Schedule make_schedule(Collective collective, Method method,
                       const std::shared_ptr<const Placement>& placement, int root = 0);

}  // namespace ringway::schedule
