// The summaries of all columns in one set of device arrays, and their merge. sketch/summary.hpp
// explains summaries.
#pragma once

#include <algorithm>

#include <ringway/error.hpp>

#include "gpu/sketch/primitives.hpp"
#include "sketch/summary.hpp"

namespace ringway::gpu {

using sketch::Entry;

struct Totals {
  double total = 0;
  double conceded = 0;
  std::uint64_t roundings = 0;

  [[nodiscard]] RINGWAY_HOST_DEVICE double noise() const {
    return sketch::margin_of(roundings) * total;
  }
};

/// A view of the items of all columns, stored one column after another.
struct Columns {
  const Index* first;  ///< It says where each column begins, and where the last ends.
  const Totals* totals;
  Index columns;

  [[nodiscard]] RINGWAY_HOST_DEVICE Index size_of(Index column) const {
    return first[column + 1] - first[column];
  }
  [[nodiscard]] RINGWAY_HOST_DEVICE Index column_of(Index item) const {
    return count_below(first + 1, columns, item + 1);
  }
};

struct Entries : Columns {
  const Entry* entries;

  [[nodiscard]] RINGWAY_HOST_DEVICE Entry at(Index item) const { return entries[item]; }
  [[nodiscard]] RINGWAY_HOST_DEVICE double weight(Index item, Index /*column*/) const {
    return entries[item].weight;
  }
};

struct Summaries {
  Array<Entry> entries;
  Array<Index> first;
  Array<Totals> totals;

  [[nodiscard]] std::size_t size() const { return entries.size(); }
  [[nodiscard]] Entries view() const {
    return {{first.data(), totals.data(), static_cast<Index>(totals.size())}, entries.data()};
  }
};

inline Summaries no_summaries(Queue queue, std::size_t columns) {
  return {{}, zeros<Index>(queue, columns + 1), zeros<Totals>(queue, columns)};
}

inline void check_entry_count(std::size_t entries) {
  if (entries > kMaxItems) {
    throw Error(ErrorCode::too_large, "a sketch on a GPU holds fewer than 2^31 entries");
  }
}

/// Returns the entries of `source` with the increasing indices `picks`. A column that is left with
/// none has no weight either.
template <class Source>
Summaries gather(Queue queue, Source source, const Array<Index>& picks) {
  const Index* const picked = picks.data();
  const auto count = static_cast<Index>(picks.size());
  Summaries kept;
  kept.entries = tabulate<Entry>(
      queue, count, [=] RINGWAY_HOST_DEVICE(Index pick) { return source.at(picked[pick]); });
  kept.first = tabulate<Index>(queue, source.columns + 1, [=] RINGWAY_HOST_DEVICE(Index column) {
    return count_below(picked, count, source.first[column]);
  });
  const Index* const first = kept.first.data();
  kept.totals = tabulate<Totals>(queue, source.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    return first[column] == first[column + 1] ? Totals{} : source.totals[column];
  });
  return kept;
}

/// Returns the marked entries. Callers share this one `select`, because each instance of that
/// template takes long to compile.
inline Summaries keep(Queue queue, const Summaries& summaries, const Array<bool>& marks) {
  const bool* const marked = marks.data();
  return gather(
      queue, summaries.view(),
      select(queue, marks.size(), [=] RINGWAY_HOST_DEVICE(Index at) { return marked[at]; }));
}

/// Keeps the columns whose mark is `wanted`. The others become empty.
inline Summaries only_columns(Queue queue, const Summaries& summaries, const Array<bool>& marks,
                              bool wanted) {
  const Entries all = summaries.view();
  const bool* const marked = marks.data();
  return keep(queue, summaries,
              tabulate<bool>(queue, summaries.size(), [=] RINGWAY_HOST_DEVICE(Index at) {
                return marked[all.column_of(at)] == wanted;
              }));
}

/// Writes the entries of one side of a merge. Each entry finds its position by a binary search in
/// the other side. A value that both sides have is written twice, and the second copy is not
/// needed.
inline void place_side(Queue queue, const Summaries& side, Entries other, bool is_left, Entry* out,
                       bool* is_needed) {
  const Entries own = side.view();
  for_each(queue, side.size(), [=] RINGWAY_HOST_DEVICE(Index at) {
    const Entry entry = own.entries[at];
    const Index column = own.column_of(at);
    const Index begin = other.first[column];
    const Index end = other.first[column + 1];
    const Index next = first_failing(
        begin, end, [&](Index index) { return other.entries[index].value < entry.value; });
    const bool is_in_both = next < end && other.entries[next].value == entry.value;

    Entry other_bounds{0, other.totals[column].total, other.totals[column].total, 0};
    if (is_in_both) {
      other_bounds = other.entries[next];
    } else if (next < end) {
      other_bounds = {0, next == begin ? 0 : other.entries[next - 1].reach(),
                      other.entries[next].high, 0};
    }
    const bool is_duplicate = is_in_both && !is_left;
    const Index place = at + next + (is_duplicate ? 1 : 0);
    out[place] = entry + other_bounds;
    is_needed[place] = !is_duplicate;
  });
}

inline Summaries merge(Queue queue, const Summaries& left, const Summaries& right) {
  const Entries a = left.view();
  const Entries b = right.view();
  const std::size_t count = left.size() + right.size();
  check_entry_count(count);
  Summaries both;
  both.entries = Array<Entry>(queue, count);
  both.first = tabulate<Index>(queue, a.columns + 1, [=] RINGWAY_HOST_DEVICE(Index column) {
    return a.first[column] + b.first[column];
  });
  both.totals = tabulate<Totals>(queue, a.columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    const Totals one = a.totals[column];
    const Totals other = b.totals[column];
    const double total = one.total + other.total;
    return Totals{total, one.conceded + other.conceded,
                  sketch::roundings_of_merge(one.roundings, other.roundings, total)};
  });
  const Array<bool> needed(queue, count);
  place_side(queue, left, b, /*is_left=*/true, both.entries.data(), needed.data());
  place_side(queue, right, a, /*is_left=*/false, both.entries.data(), needed.data());
  return keep(queue, both, needed);
}

/// Copies the entries to the host through a window that is small enough to stay in the CPU's cache.
inline void read_columns(const Summaries& summaries, const ResidentSketch::Reader& reader) {
  constexpr std::size_t kWindow = std::size_t{1} << 14U;
  std::vector<Index> first(summaries.first.size());
  std::vector<Totals> totals(summaries.totals.size());
  summaries.first.fetch(0, first);
  summaries.totals.fetch(0, totals);
  std::vector<Entry> window;
  std::vector<Entry> entries;
  for (std::size_t column = 0, start = 0; column < totals.size(); ++column) {
    if (first[column + 1] > start + window.size()) {
      start = first[column];
      const auto end = std::upper_bound(first.begin() + column + 2, first.end(), start + kWindow);
      window.resize(end[-1] - start);
      summaries.entries.fetch(start, window);
    }
    entries.assign(window.data() + (first[column] - start),
                   window.data() + (first[column + 1] - start));
    const auto [total, conceded, roundings] = totals[column];
    sketch::Summary summary{std::move(entries), total, conceded, roundings};
    reader(summary);
    entries = std::move(summary.entries);
  }
}

}  // namespace ringway::gpu
