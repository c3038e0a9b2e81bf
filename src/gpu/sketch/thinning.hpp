// Drops entries of all columns at once, by the rules of sketch/thin.hpp.
#pragma once

#include <cmath>

#include "gpu/sketch/summaries.hpp"
#include "sketch/thin.hpp"

namespace ringway::gpu {

/// Returns the entries that weigh more than their column's `bin`.
inline Array<Index> heavier_than(Queue queue, Entries all, Index count, const double* bin) {
  return select(queue, count, [=] RINGWAY_HOST_DEVICE(Index at) {
    return all.entries[at].weight > bin[all.column_of(at)];
  });
}

/// Returns each column's `sketch::bin_weight`, or infinity where a column has no more than `exact`
/// items. Taking heavy values out makes the bins lighter, so this repeats until it finds no more of
/// them.
template <class Items>
Array<double> bin_weights(Queue queue, Items items, std::size_t count, Index bins, Index exact) {
  Array<double> weights =
      tabulate<double>(queue, items.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
        return items.size_of(column) <= exact ? HUGE_VAL : items.totals[column].total / bins;
      });
  double* const bin = weights.data();
  for (std::size_t known = 0;;) {
    const Array<Index> found = heavier_than(queue, items, count, bin);
    if (found.size() == std::exchange(known, found.size())) return weights;
    const Index* const heavy = found.data();
    const auto heavies = static_cast<Index>(found.size());
    for_each(queue, items.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
      const Index begin = count_below(heavy, heavies, items.first[column]);
      const Index end = count_below(heavy, heavies, items.first[column + 1]);
      if (begin == end || end - begin >= bins) return;  // Only rounding gives that many.
      double rest = items.totals[column].total;
      for (Index at = begin; at < end; ++at) rest -= items.weight(heavy[at], column);
      bin[column] = smaller(bin[column], larger(0.0, rest) / (bins - (end - begin)));
    });
  }
}

/// The arguments of `sketch::thin` for one column.
struct Rule {
  double allowed;
  double heavy;
};

template <class Items>
Array<Rule> rules_for_level(Queue queue, Items items, std::size_t count, std::size_t level,
                            Index bins, Index exact) {
  const Array<double> weights = bin_weights(queue, items, count, bins, exact);
  const double* const bin = weights.data();
  const double allowance = sketch::allowance_at(level);
  return tabulate<Rule>(queue, items.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    if (items.size_of(column) <= exact) return Rule{0, -1};
    const Totals totals = items.totals[column];
    return Rule{(allowance * bin[column]) + totals.conceded + totals.noise(), bin[column]};
  });
}

/// Does `sketch::thin` in parallel. Every entry finds the entry that would be kept after it.
/// Pointer jumping then marks the entries that can be reached from a column's first entry.
inline Summaries thin(Queue queue, const Summaries& summaries, const Array<Rule>& rules) {
  const Entries all = summaries.view();
  const Rule* const rule = rules.data();
  const std::size_t count = summaries.size();
  const Array<bool> marks(queue, count);
  bool* const is_kept = marks.data();
  Array<Index> jumps = tabulate<Index>(queue, count, [=] RINGWAY_HOST_DEVICE(Index at) {
    const Index column = all.column_of(at);
    const Index end = all.first[column + 1];
    const Entry entry = all.entries[at];
    is_kept[at] = at == all.first[column];
    if (at + 1 == end) return at;
    if (is_kept[at] || entry.weight > rule[column].heavy) return at + 1;
    const double limit = entry.reach() + rule[column].allowed;
    return first_failing(at + 2, end, [&](Index next) { return all.entries[next].high <= limit; }) -
           1;
  });

  Array<Index> longer(queue, count);
  for (std::size_t length = 1; length < count; length *= 2, jumps.swap(longer)) {
    const Index* const jump = jumps.data();
    Index* const doubled = longer.data();
    // A mark that is seen early, in the same pass, only leads to others that are due anyway.
    for_each(queue, count, [=] RINGWAY_HOST_DEVICE(Index at) {
      if (is_kept[at]) is_kept[jump[at]] = true;
      doubled[at] = jump[jump[at]];
    });
  }
  return keep(queue, summaries, marks);
}

/// Works like `sketch::Levels::prune`. Each column must be empty or have more than `max_entries`
/// entries.
inline Summaries prune(Queue queue, const Summaries& summaries, Index max_entries) {
  const Entries all = summaries.view();
  const Array<double> weights = bin_weights(queue, all, summaries.size(), max_entries - 3, 0);
  const double* const bin = weights.data();
  const Array<Rule> rules =
      tabulate<Rule>(queue, all.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
        double widest = 0;
        for (Index next = all.first[column] + 1; next < all.first[column + 1]; ++next) {
          widest = larger(widest, all.entries[next].high - all.entries[next - 1].reach());
        }
        return Rule{widest + bin[column], HUGE_VAL};
      });
  Rule* const rule = rules.data();

  // Rounding can hide the weight of light values, and the first allowance is then too small.
  for (int round = 0;; ++round) {
    Summaries pruned = thin(queue, summaries, rules);
    const Entries kept = pruned.view();
    Totals* const totals = pruned.totals.data();
    const Array<Counter> too_long = zeros<Counter>(queue, 1);
    Counter* const columns_too_long = too_long.data();
    const double growth = std::ldexp(1.0, round);
    for_each(queue, all.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
      totals[column].conceded = smaller(rule[column].allowed, totals[column].total);
      if (kept.size_of(column) <= max_entries) return;
      rule[column].allowed += growth * larger(totals[column].noise(), 0x1p-1074);
      add_at(columns_too_long, Counter{1});
    });
    if (too_long.fetch() == 0) return pruned;
  }
}

}  // namespace ringway::gpu
