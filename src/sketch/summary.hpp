// A weighted quantile summary: some of a column's values, each with bounds on its rank.
//
// The *gap* between two neighbouring entries is the most weight that can lie strictly between them.
// No entry's bounds are further apart than the gap before it. Merging adds gaps as it adds weights,
// so only thinning costs accuracy.
#pragma once

#include <cstdint>
#include <vector>

#include "base/host_device.hpp"

namespace ringway::sketch {

struct Entry {
  double value;
  double low;   ///< At least this much weight lies strictly below the value.
  double high;  ///< At most this much weight lies strictly below the value.
  /// At least this much weight lies at the value. At most `high + weight` lies at or below it.
  double weight;

  /// Returns the least weight that lies at or below the value.
  [[nodiscard]] RINGWAY_HOST_DEVICE double reach() const { return low + weight; }
  bool operator==(const Entry&) const = default;
};

/// Joins what two summaries say about one value.
RINGWAY_HOST_DEVICE inline Entry operator+(const Entry& one, const Entry& other) {
  return {one.value, one.low + other.low, one.high + other.high, one.weight + other.weight};
}

/// Below this limit, a double holds every integer exactly.
inline constexpr double kExactCounts = 0x1p53;

RINGWAY_HOST_DEVICE inline bool is_whole(double weight) {
  return weight >= kExactCounts || static_cast<double>(static_cast<long>(weight)) == weight;
}

// `roundings` bounds the rounding error: each figure of a summary is wrong by at most `roundings` x
// 2^-53 x the total weight. Sums of whole weights below `kExactCounts` have no error.

RINGWAY_HOST_DEVICE inline std::uint64_t roundings_of_sum(std::uint64_t rows, double total,
                                                          bool has_fractions) {
  return has_fractions || total >= kExactCounts ? 3 * rows : 0;
}

RINGWAY_HOST_DEVICE inline std::uint64_t roundings_of_merge(std::uint64_t left, std::uint64_t right,
                                                            double total) {
  const std::uint64_t larger = left > right ? left : right;
  return larger > 0 || total >= kExactCounts ? larger + 3 : 0;
}

/// Returns a bound on a figure's rounding error, as a fraction of the total weight.
RINGWAY_HOST_DEVICE inline double margin_of(std::uint64_t roundings) {
  return static_cast<double>(roundings) * 0x1p-52;
}

struct Summary {
  /// The entries are sorted by value, from the true minimum to the true maximum.
  std::vector<Entry> entries{};
  double total = 0;
  /// The extra gap that calls of `prune` have allowed, beyond the allowance of the level.
  double conceded = 0;
  std::uint64_t roundings = 0;

  [[nodiscard]] double margin() const { return margin_of(roundings); }
  [[nodiscard]] double widest_gap() const;
};

/// `merged` must not be `left` or `right`. Its memory is reused.
void merge(const Summary& left, const Summary& right, Summary& merged);

}  // namespace ringway::sketch
