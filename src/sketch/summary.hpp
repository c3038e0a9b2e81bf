// A weighted quantile summary: some of a column's values, each with bounds on its rank.
//
// The *gap* between two neighbouring entries is the most weight that can lie strictly between them.
// No entry's bounds are further apart than the gap before it. Merging adds gaps as it adds weights,
// so only thinning costs accuracy.
#pragma once

#include <cstdint>
#include <vector>

namespace ringway::sketch {

struct Entry {
  double value;
  double low;     ///< At least this much weight lies strictly below the value,
  double high;    ///< and at most this much.
  double weight;  ///< At least this much lies at it; up to and including it, at most `high` + this.

  [[nodiscard]] double reach() const { return low + weight; }
  bool operator==(const Entry&) const = default;
};

struct Summary {
  /// By increasing value, from the true minimum to the true maximum.
  std::vector<Entry> entries{};
  double total = 0;
  /// The gap that pruning by hand has allowed, on top of what the sketch allows itself.
  double conceded = 0;
  /// Every figure is within this many times 2^-53 of the total. Sums of whole weights are exact.
  std::uint64_t roundings = 0;

  /// What rounding can have added to, or taken from, a figure's share of the total.
  [[nodiscard]] double margin() const { return static_cast<double>(roundings) * 0x1p-52; }
  [[nodiscard]] double widest_gap() const;
};

/// Below this, a double counts exactly.
inline constexpr double kExactCounts = 0x1p53;

/// `merged` is neither of the others; its memory is reused.
void merge(const Summary& left, const Summary& right, Summary& merged);

}  // namespace ringway::sketch
