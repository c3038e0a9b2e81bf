#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace ringway::schedule {

/// The one order in which a list of operands is reduced: the first `left_operands(n)` of n, then
/// the rest, each in the same way, and then the two together. That is a balanced binary tree whose
/// deepest leaves are on the left, such as ((0+1)+2)+(3+4). Applied to all ranks by number it is
/// the order of reproducible mode, so it must never change.
constexpr std::size_t left_operands(std::size_t operands) {
  const std::size_t power = std::bit_floor(operands);
  return std::min(power, operands - (power / 2));
}

}  // namespace ringway::schedule
