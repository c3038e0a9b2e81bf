// Transfers that go straight from the rank that has the data to the rank that needs it.
#pragma once

#include "schedule/pattern.hpp"

namespace ringway::schedule {

// `all` is cut into one equal share for each of `owners`, which are distinct members.

/// Each owner reduces its share from all members, in one pass.
void reduce_to_owners(ScheduleBuilder& builder, Team team, Pieces all, std::span<const int> owners,
                      Operand from, Operand to);
/// Each owner sends the share in its output to all members, with one write.
void copy_from_owners(ScheduleBuilder& builder, Team team, Pieces all, std::span<const int> owners);

/// Whether direct transfers are the collective's only algorithm.
bool is_always_direct(Collective collective);
/// The schedule of such a collective. For send and receive, `root` is the other rank.
Schedule direct_schedule(Collective collective, int ranks, int root);

}  // namespace ringway::schedule
