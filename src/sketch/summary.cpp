#include "sketch/summary.hpp"

#include <algorithm>
#include <span>

namespace ringway::sketch {

double Summary::widest_gap() const {
  double widest = 0;
  for (std::size_t next = 1; next < entries.size(); ++next) {
    widest = std::max(widest, entries[next].high - entries[next - 1].reach());
  }
  return widest;
}

void merge(const Summary& left, const Summary& right, Summary& merged) {
  merged.total = left.total + right.total;
  merged.conceded = left.conceded + right.conceded;
  merged.roundings = roundings_of_merge(left.roundings, right.roundings, merged.total);
  merged.entries.resize(left.entries.size() + right.entries.size());

  // A value that a side lacks lies in one of its gaps: above its `reach`, below its next `high`.
  struct Side {
    std::span<const Entry> rest;
    double reach = 0;

    Entry take() {
      const Entry entry = rest.front();
      reach = entry.reach();
      rest = rest.subspan(1);
      return entry;
    }
    Entry bounds_of(double value) {
      return rest.front().value == value ? take() : Entry{value, reach, rest.front().high, 0};
    }
  };
  Entry* out = merged.entries.data();
  const auto emit = [&](const Entry& one, const Entry& other) { *out++ = one + other; };
  Side a{left.entries};
  Side b{right.entries};
  while (!a.rest.empty() && !b.rest.empty()) {
    const double value = std::min(a.rest.front().value, b.rest.front().value);
    emit(a.bounds_of(value), b.bounds_of(value));
  }
  for (const Entry& entry : a.rest) emit(entry, {0, right.total, right.total, 0});
  for (const Entry& entry : b.rest) emit(entry, {0, left.total, left.total, 0});
  merged.entries.resize(out - merged.entries.data());
}

}  // namespace ringway::sketch
