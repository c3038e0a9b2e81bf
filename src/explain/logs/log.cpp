#include "explain/logs/log.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace ringway::explain {
namespace {

/// Rows that were picked from several logs differ in the ratio that the rank count gives.
bool differ_in_ranks(const Row::Half& left, const Row::Half& right) {
  if (std::min(left.algbw, right.algbw) < 1) return false;
  const double rounding = ((0.016 + (2 * left.algbw_error)) / left.algbw) +
                          ((0.016 + (2 * right.algbw_error)) / right.algbw);
  return std::abs((left.busbw / left.algbw) - (right.busbw / right.algbw)) > rounding;
}

}  // namespace

double Row::best_seconds() const {
  return in_place ? std::min(first.seconds, in_place->seconds) : first.seconds;
}

void add_row(Log& log, Row row, bool begins_table) {
  const std::size_t run = log.runs.size() - 1;
  const auto goes_on = [&](const Table& table) {
    const Row& last = table.rows.back();
    return table.run == run && last.type == row.type && last.op == row.op &&
           last.root == row.root && last.bytes <= row.bytes &&
           !differ_in_ranks(last.first, row.first);
  };
  if (begins_table || log.tables.empty() || !goes_on(log.tables.back())) {
    if (log.tables.size() == kMaxTables) throw_invalid("it has over {} tables", kMaxTables);
    log.tables.push_back({run});
  }
  log.tables.back().rows.push_back(std::move(row));
  log.is_recognised = true;
}

}  // namespace ringway::explain
