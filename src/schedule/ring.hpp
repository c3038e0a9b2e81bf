// The part of the ring pattern that the two-level schedule uses by itself.
#pragma once

#include <optional>

#include "schedule/pattern.hpp"

namespace ringway::schedule {

/// This is the ring's `Pattern::reduce_scatter`. In a team of several members, a member first sends
/// the block of the member before it. It adds `carried` to that block, if it has such a message.
void reduce_round_ring(ScheduleBuilder& builder, Team team, Pieces all, Operand from, Operand to,
                       std::optional<Operand> carried = std::nullopt);

}  // namespace ringway::schedule
