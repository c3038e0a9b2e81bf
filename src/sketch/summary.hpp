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
  double low;     ///< At least this much weight lies strictly below the value,
  double high;    ///< and at most this much.
  double weight;  ///< At least this much lies at it; up to and including it, at most `high` + this.

  [[nodiscard]] RINGWAY_HOST_DEVICE double reach() const { return low + weight; }
  bool operator==(const Entry&) const = default;
};

/// Joins what two summaries say about one value.
RINGWAY_HOST_DEVICE inline Entry operator+(const Entry& one, const Entry& other) {
  return {one.value, one.low + other.low, one.high + other.high, one.weight + other.weight};
}

/// Below this, a double counts exactly.
inline constexpr double kExactCounts = 0x1p53;

RINGWAY_HOST_DEVICE inline bool is_whole(double weight) {
  return weight >= kExactCounts || static_cast<double>(static_cast<long>(weight)) == weight;
}

// Every figure of a summary is within `roundings` x 2^-53 of its total. Whole weights need none.

RINGWAY_HOST_DEVICE inline std::uint64_t roundings_of_sum(std::uint64_t rows, double total,
                                                          bool has_fractions) {
  return has_fractions || total >= kExactCounts ? 3 * rows : 0;
}

RINGWAY_HOST_DEVICE inline std::uint64_t roundings_of_merge(std::uint64_t left, std::uint64_t right,
                                                            double total) {
  const std::uint64_t most = left > right ? left : right;
  return most > 0 || total >= kExactCounts ? most + 3 : 0;
}

/// What rounding can have added to, or taken from, a figure's share of the total.
RINGWAY_HOST_DEVICE inline double margin_of(std::uint64_t roundings) {
  return static_cast<double>(roundings) * 0x1p-52;
}

struct Summary {
  /// By increasing value, from the true minimum to the true maximum.
  std::vector<Entry> entries{};
  double total = 0;
  /// The gap that pruning by hand has allowed, on top of what the sketch allows itself.
  double conceded = 0;
  std::uint64_t roundings = 0;

  [[nodiscard]] double margin() const { return margin_of(roundings); }
  [[nodiscard]] double widest_gap() const;
};

/// `merged` is neither of the others; its memory is reused.
void merge(const Summary& left, const Summary& right, Summary& merged);

}  // namespace ringway::sketch
