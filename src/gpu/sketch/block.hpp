// Turns a block of rows into summaries: sorts each column, sums its weights, and thins it for level
// 0.
#pragma once

#include "gpu/sketch/rows.hpp"
#include "gpu/sketch/thinning.hpp"
#include "sketch/keys.hpp"

namespace ringway::gpu {

inline constexpr Index kWarp = 32;

/// A block's sort keys, in column-major order. Each column has `length` places, and ends with at
/// least one key of a missing value.
template <class Float>
struct Sorted {
  using Key = typename sketch::Keys<Float>::Key;

  Index length;
  Array<Key> keys;
  Array<double> weights;         ///< An empty array means that each weight is 1.
  Array<Counter> has_fractions;  ///< This one flag covers all columns.
};

/// A warp takes 32 rows of 8 columns, so that it reads and writes whole sectors in either layout.
template <class Float>
Sorted<Float> lay_out(Queue queue, Rows<Float> rows) {
  using Keys = sketch::Keys<Float>;
  constexpr Index kWidth = 8;
  const Index length = (rows.count + kWarp) / kWarp * kWarp;
  const Index strips = (rows.columns + kWidth - 1) / kWidth;
  const std::size_t places = std::size_t{length} * rows.columns;
  Sorted<Float> block{length,
                      {queue, places},
                      {queue, rows.weights.data == nullptr ? 0 : places},
                      zeros<Counter>(queue, 1)};
  auto* const keys = block.keys.data();
  double* const weights = block.weights.data();
  Counter* const has_fractions = block.has_fractions.data();
  for_each(queue, std::size_t{length} * strips, [=] RINGWAY_HOST_DEVICE(Index thread) {
    const Index warp = thread / kWarp;
    const Index row = (warp / strips * kWarp) + (thread % kWarp);
    const Index first_column = warp % strips * kWidth;
    const double weight = row < rows.count ? rows.weight(row) : 0;
    if (!sketch::is_whole(weight) && *has_fractions == 0) *has_fractions = 1;

    typename Keys::Key strip[kWidth];  // NOLINT(*-avoid-c-arrays): all loads before any store.
    for (Index offset = 0; offset < kWidth; ++offset) {
      const bool counts = weight > 0 && first_column + offset < rows.columns;
      strip[offset] = counts ? Keys::of(rows.at(row, first_column + offset)) : +Keys::kMissing;
    }
    for (Index offset = 0; offset < kWidth && first_column + offset < rows.columns; ++offset) {
      const Index place = ((first_column + offset) * length) + row;
      keys[place] = strip[offset];
      if (weights != nullptr) weights[place] = weight;
    }
  });
  return block;
}

/// Replaces each weight by the sum of those before it in its column. Unlike CUB's scan, it gives
/// the same bits on every run, and sums that never decrease.
inline void sum_before(Queue queue, const Array<double>& weights, Index length) {
  constexpr Index kChunk = 16;
  const Index chunks = (length + kChunk - 1) / kChunk;
  double* const weight = weights.data();
  const Array<double> sums = tabulate<double>(
      queue, weights.size() / length * chunks, [=] RINGWAY_HOST_DEVICE(Index chunk) {
        const Index first = chunk % chunks * kChunk;
        double* const own = weight + (chunk / chunks * length) + first;
        double sum = 0;
        for (Index row = 0; row < kChunk && first + row < length; ++row) {
          const double next = sum + own[row];
          own[row] = sum;
          sum = next;
        }
        return sum;
      });
  if (chunks == 1) return;
  sum_before(queue, sums, chunks);
  const double* const before = sums.data();
  for_each(queue, weights.size(), [=] RINGWAY_HOST_DEVICE(Index place) {
    const Index within = place % length / kChunk;
    const Index chunk = (place / length * chunks) + within;
    const double sum = before[chunk] + weight[place];
    weight[place] = within + 1 == chunks ? sum : smaller(sum, before[chunk + 1]);
  });
}

/// The runs of equal keys. Each column's last run holds the missing values, and has no weight.
struct Runs : Columns {
  const Index* starts;
  const double* sums;  ///< Null means that each weight is 1.
  Index length;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): this one needs no search.
  [[nodiscard]] RINGWAY_HOST_DEVICE Index column_of(Index run) const {
    return starts[run] / length;
  }
  [[nodiscard]] RINGWAY_HOST_DEVICE double below(Index run, Index column) const {
    return sums == nullptr ? starts[run] - (column * length) : sums[starts[run]];
  }
  [[nodiscard]] RINGWAY_HOST_DEVICE double weight(Index run, Index column) const {
    return run + 1 == first[column + 1] ? 0 : below(run + 1, column) - below(run, column);
  }
};

template <class Float>
struct RunEntries : Runs {
  const typename sketch::Keys<Float>::Key* keys;

  [[nodiscard]] RINGWAY_HOST_DEVICE Entry at(Index run) const {
    const Index column = column_of(run);
    const double rank = below(run, column);
    return {sketch::Keys<Float>::value(keys[starts[run]]), rank, rank, weight(run, column)};
  }
};

inline Array<Index> heavier_than(Queue queue, Runs runs, Index count, const double* bin) {
  return select_few(queue, count, [=] RINGWAY_HOST_DEVICE(Index first, Index end) {
    const Index column = runs.column_of(first);
    if (end >= runs.first[column + 1]) return end - first > 1;
    return runs.below(end, column) - runs.below(first, column) > bin[column];
  });
}

/// Thins a block. Its ranks are exact, so no search for a successor is needed: this keeps the runs
/// that hold a multiple of the allowed gap, and those that `sketch::thin` never drops.
inline Array<Index> pick_runs(Queue queue, Runs runs, Index count, Index bins) {
  const Array<Rule> rules = rules_for_level(queue, runs, count, 0, bins, /*exact=*/bins + 1);
  const Rule* const rule = rules.data();
  const Array<double> scales =
      tabulate<double>(queue, runs.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
        return rule[column].allowed > 0x1p-1000 ? 1 / rule[column].allowed : 0;
      });
  const double* const scale = scales.data();
  return select_few(queue, count, [=] RINGWAY_HOST_DEVICE(Index first, Index end) {
    const Index column = runs.column_of(first);
    const Index missing = runs.first[column + 1] - 1;
    if (first == missing) return end - first > 1;
    if (first < runs.first[column] + 2 || end >= missing || scale[column] == 0) return true;
    return floor(runs.below(first, column) * scale[column]) !=
               floor(runs.below(end, column) * scale[column]) ||
           runs.below(end - 1, column) - runs.below(first - 1, column) > rule[column].heavy;
  });
}

template <class Float>
Summaries summarise(Queue queue, Rows<Float> rows, Index bins) {
  Sorted<Float> block = lay_out(queue, rows);
  const Index length = block.length;
  sort_columns(queue, block.keys, block.weights, length);
  if (block.weights.size() > 0) sum_before(queue, block.weights, length);

  const auto* const keys = block.keys.data();
  const Array<Index> run_starts =
      select(queue, block.keys.size(), [=] RINGWAY_HOST_DEVICE(Index place) {
        return place == 0 || keys[place] != keys[place - 1] || place % length == 0;
      });
  const Index* const starts = run_starts.data();
  const auto count = static_cast<Index>(run_starts.size());
  const Array<Index> first =
      tabulate<Index>(queue, rows.columns + 1, [=] RINGWAY_HOST_DEVICE(Index column) {
        return count_below(starts, count, column * length);
      });

  const Array<Totals> all_totals(queue, rows.columns);
  Totals* const totals = all_totals.data();
  const Runs runs{{first.data(), totals, rows.columns}, starts, block.weights.data(), length};
  const Counter* const has_fractions = block.has_fractions.data();
  for_each(queue, rows.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    const Index missing = runs.first[column + 1] - 1;
    const double total = runs.below(missing, column);
    totals[column] = {
        total, 0, sketch::roundings_of_sum(starts[missing] % length, total, *has_fractions != 0)};
  });
  return gather(queue, RunEntries<Float>{runs, keys}, pick_runs(queue, runs, count, bins));
}

}  // namespace ringway::gpu
