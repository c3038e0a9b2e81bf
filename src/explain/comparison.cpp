#include "explain/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <tuple>

#include "explain/logs/row_text.hpp"

namespace ringway::explain {
namespace {

/// Runs of one machine differ by a few per cent, and at a single size by more.
constexpr double kMinChange = 1.1;
constexpr double kMinChangeAlone = 1.25;

/// `direction` is 1 for the sizes that became slower, and -1 for the others.
std::vector<Comparison::Range> ranges_of(const std::vector<Comparison::Size>& sizes,
                                         double direction) {
  const auto change = [&](const Comparison::Size& size) {
    return std::pow(size.slowdown, direction);
  };
  const auto has_changed = [&](const Comparison::Size& size) { return change(size) >= kMinChange; };
  std::vector<Comparison::Range> ranges;
  for (auto last = sizes.begin();;) {
    const auto first = std::find_if(last, sizes.end(), has_changed);
    if (first == sizes.end()) return ranges;
    last = std::find_if_not(first, sizes.end(), has_changed);
    const Comparison::Size most = *std::ranges::max_element(first, last, {}, change);
    if (last - first > 1 || last == sizes.end() || change(most) >= kMinChangeAlone)
      ranges.push_back({first->bytes, (last - 1)->bytes, most});
  }
}

Comparison compare_tables(const Judgement& before, const Judgement& after) {
  Comparison made{&before, &after};
  for (const Point& late : after.points) {
    // Releases of nccl-tests round a size in different ways.
    const auto slack = late.bytes / 200;
    const auto early =
        std::ranges::lower_bound(before.points, late.bytes - slack, {}, &Point::bytes);
    const auto same = std::ranges::lower_bound(before.points, late.bytes, {}, &Point::bytes);
    const auto match = same != before.points.end() && same->bytes == late.bytes ? same : early;
    if (match != before.points.end() && match->bytes <= late.bytes + slack)
      made.sizes.push_back({late.bytes, late.best_seconds / match->best_seconds});
  }
  made.regressed = ranges_of(made.sizes, 1);
  made.improved = ranges_of(made.sizes, -1);
  return made;
}

}  // namespace

Verdict Comparison::verdict() const {
  const auto is_slow = [](const Range& range) { return range.most.slowdown * kSlowFraction > 1; };
  return std::ranges::any_of(regressed, is_slow) ? Verdict::slow : Verdict::healthy;
}

std::vector<Comparison> compare(const std::vector<Judgement>& judgements, const Log& before,
                                const Log& after) {
  const auto kind_of = [](const Judgement& judgement) {
    const Row& row = judgement.table->rows.front();
    return std::tuple(judgement.setting.name, judgement.setting.ranks, element_bytes(row.type),
                      row.op.empty() || row.op == "none" ? "sum" : row.op);
  };
  std::map<decltype(kind_of(judgements.front())), std::deque<const Judgement*>> earlier;
  std::vector<Comparison> comparisons;
  for (const Judgement& judgement : judgements) {
    auto& alike = earlier[kind_of(judgement)];
    if (judgement.log == &before) alike.push_back(&judgement);
    if (judgement.log != &after || alike.empty()) continue;
    Comparison made = compare_tables(*alike.front(), judgement);
    alike.pop_front();
    if (!made.sizes.empty()) comparisons.push_back(std::move(made));
  }
  return comparisons;
}

}  // namespace ringway::explain
