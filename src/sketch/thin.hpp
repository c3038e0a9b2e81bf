// Dropping entries. `Entries` is anything with `size()` and an `operator[]` that gives an `Entry`.
#pragma once

#include <algorithm>

#include "sketch/summary.hpp"

namespace ringway::sketch {

/// The weight of an ordinary bin, if each value that is heavier has a bin of its own and the other
/// bins share the rest. Of two summaries merged it is at least the sum of theirs, so a gap that is
/// a fraction of it stays one.
template <class Entries>
double bin_weight(const Entries& entries, double total, std::size_t bins) {
  double level = total / static_cast<double>(bins);
  std::size_t heavy = 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    heavy += entries[index].weight > level ? 1 : 0;
  }
  if (heavy == 0) return level;

  std::vector<double> heaviest(entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    heaviest[index] = entries[index].weight;
  }
  std::ranges::make_heap(heaviest);
  while (bins > 1 && !heaviest.empty() && heaviest.front() > level) {
    total -= heaviest.front();
    level = std::max(0.0, total) / static_cast<double>(--bins);
    std::ranges::pop_heap(heaviest);
    heaviest.pop_back();
  }
  return level;
}

/// Keeps an entry only if dropping it would open a gap over `allowed`, or if it may have to end a
/// heavy value's bin: it follows one that weighs more than `heavy`, or the minimum, which in sorted
/// rows can be the last of one. With gaps of at most g before, there remain fewer than
/// total / (`allowed` - g) + 2 entries besides those.
template <class Entries>
void thin(const Entries& entries, double allowed, double heavy, std::vector<Entry>& kept) {
  kept.clear();
  for (std::size_t index = 0, last = entries.size() - 1; index < entries.size();) {
    const Entry entry = entries[index++];
    kept.push_back(entry);
    if (entry.weight > heavy || index == 1) continue;
    const double limit = entry.reach() + allowed;
    while (index < last && entries[index + 1].high <= limit) ++index;
  }
}

/// The gaps that a sketch allows at a level, in bins. They grow towards an eighth, and never reach
/// it.
constexpr double allowance_at(std::size_t level) {
  return (1 - (0.75 / static_cast<double>(level + 1))) / 8;
}

/// Level 0 keeps 32 entries for each bin, so blocks of 256 rows for each shrink to an eighth.
constexpr std::size_t block_rows(std::size_t bins) { return 256 * std::max<std::size_t>(bins, 16); }

/// A level holds two arrivals from the one below.
constexpr double capacity_at(std::size_t level, std::size_t bins) {
  const double arrival_per_bin = (1 / (allowance_at(level) - allowance_at(level - 1))) + 1;
  return 2 * ((arrival_per_bin * static_cast<double>(bins)) + 3);
}

/// `thinned` has the entries' other figures already.
template <class Entries>
void thin_for_level(const Entries& entries, std::size_t level, std::size_t bins, Summary& thinned) {
  // A column with no more values than bins is cut exactly.
  if (entries.size() <= bins) return thin(entries, 0, -1, thinned.entries);
  const double bin = bin_weight(entries, thinned.total, bins);
  const double noise = thinned.margin() * thinned.total;
  thin(entries, (allowance_at(level) * bin) + thinned.conceded + noise, bin, thinned.entries);
}

}  // namespace ringway::sketch
