// The serial reference for reductions: one element at a time, as the manual describes them.
#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include <ringway/types.hpp>

namespace ringway::test {

using Bytes = std::vector<std::byte>;

enum class Values {
  exact,  ///< Floats whose sums and products are the same in any order. Integers may have any
          ///< value.
  any,    ///< Floats that round, and now and then NaN, infinities, zeros and subnormals.
};

Bytes random_elements(std::mt19937_64& random, DataType type, std::size_t count, Values values);

/// Reduces in the order of reproducible mode.
Bytes reduce_serially(std::span<const Bytes> inputs, DataType type, Op op);

}  // namespace ringway::test
