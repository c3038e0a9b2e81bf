#include "sketch/levels.hpp"

#include <cmath>
#include <utility>

#include "sketch/thin.hpp"

namespace ringway::sketch {

std::size_t Levels::entries() const {
  std::size_t count = 0;
  for (const Summary& summary : summaries_) count += summary.entries.size();
  return count;
}

double Levels::total() const {
  double total = 0;
  for (const Summary& summary : summaries_) total += summary.total;
  return total;
}

Summary Levels::whole() const {
  Summary whole;
  for (Summary merged; const Summary& summary : summaries_) {
    merge(whole, summary, merged);
    std::swap(whole, merged);
  }
  return whole;
}

void Levels::add_block(const Summary& block, std::size_t bins, Summary& scratch) {
  absorb(block, 1, bins, scratch);
}

void Levels::add(const Levels& other, std::size_t bins) {
  Summary scratch;
  for (std::size_t level = 1; const Summary& summary : other.summaries_) {
    absorb(summary, level++, bins, scratch);
  }
}

void Levels::absorb(const Summary& arrival, std::size_t level, std::size_t bins, Summary& scratch) {
  if (arrival.entries.empty()) return;
  if (summaries_.size() < level) summaries_.resize(level);
  Summary& resident = summaries_[level - 1];
  merge(resident, arrival, scratch);
  resident = {std::move(resident.entries), scratch.total, scratch.conceded, scratch.roundings};
  thin_for_level(scratch.entries, level, bins, resident);
  if (static_cast<double>(resident.entries.size()) > capacity_at(level, bins)) {
    absorb(std::exchange(resident, {}), level + 1, bins, scratch);
  }
}

void Levels::prune(std::size_t max_entries) {
  if (entries() <= max_entries) return;
  const Summary all = whole();
  Summary pruned{.total = all.total, .roundings = all.roundings};
  pruned.conceded = all.widest_gap() + bin_weight(all.entries, all.total, max_entries - 3);
  // Rounding can hide the weight of light values, and the first allowance is then too small.
  for (double extra = all.margin() * all.total;; extra = std::nextafter(2 * extra, HUGE_VAL)) {
    thin(all.entries, pruned.conceded, HUGE_VAL, pruned.entries);
    if (pruned.entries.size() <= max_entries) break;
    pruned.conceded += extra;
  }
  pruned.conceded = std::min(pruned.conceded, pruned.total);
  pruned.entries.shrink_to_fit();
  summaries_ = {std::move(pruned)};
}

}  // namespace ringway::sketch
