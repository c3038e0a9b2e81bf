// Defines the one order in which a list of operands is reduced.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace ringway::schedule {

/// Returns how many operands form the left side of a reduction. Both sides are reduced by the same
/// rule, and then combined. The result is a balanced binary tree whose deepest leaves are on the
/// left, such as ((0+1)+2)+(3+4). Reproducible mode applies this order to all ranks by number, so
/// the rule must never change.
constexpr std::size_t left_operands(std::size_t operands) {
  const std::size_t power = std::bit_floor(operands);
  return std::min(power, operands - (power / 2));
}

}  // namespace ringway::schedule
