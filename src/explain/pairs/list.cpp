#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "explain/pairs/layouts.hpp"

namespace ringway::explain {
namespace {

/// What a column holds is judged from so many rows, taken evenly.
constexpr std::size_t kSampleRows = 2000;
constexpr std::size_t kMaxColumns = 128;

const std::string& cell_of(const tables::CsvRecord& row, std::size_t column) {
  static const std::string kEmpty;
  return column < row.cells.size() ? row.cells[column] : kEmpty;
}

struct Column {
  std::size_t index;
  Heading heading;
  std::vector<std::string> sample{};
  std::set<std::string> distinct{};

  /// Of the cells that say something.
  template <class Test>
  [[nodiscard]] bool is_mostly(const Test& test) const {
    std::size_t passed = 0;
    std::size_t filled = 0;
    for (const std::string& cell : sample) {
      const bool passes = test(cell);
      passed += passes ? 1 : 0;
      filled += passes || !(is_blank(cell) || is_failure(cell)) ? 1 : 0;
    }
    return passed > 0 && 2 * passed >= filled;
  }
  [[nodiscard]] bool has_fractions() const {
    return std::ranges::any_of(sample, [](const std::string& cell) {
      return is_amount(cell) &&
             cell.find_first_of("123456789", cell.find_first_of(".,")) != std::string::npos;
    });
  }
  /// As counts are written, with no point or unit.
  [[nodiscard]] bool is_whole() const {
    return std::ranges::none_of(sample, [](const std::string& cell) {
      return is_amount(cell) && cell.find_first_not_of("0123456789") != std::string::npos;
    });
  }
};

class ListReader {
 public:
  ListReader(std::span<const std::string> header, PairRows rows)
      : rows_(rows), has_header_(!header.empty()) {
    std::size_t width = header.size();
    for (const tables::CsvRecord& row : has_header_ ? PairRows{} : rows)
      width = std::max(width, row.cells.size());
    width_ = width;
    for (std::size_t index = 0; index < std::min(width, kMaxColumns); ++index) {
      Column column{index, Heading(has_header_ ? header[index] : "")};
      for (std::size_t at = 0; at < rows.size(); at += 1 + (rows.size() / kSampleRows))
        column.distinct.insert(lower_case(column.sample.emplace_back(cell_of(rows[at], index))));
      columns_.push_back(std::move(column));
    }
    find_hosts();
    find_values();
    if (!hosts_.empty()) find_settings();
  }

  [[nodiscard]] std::vector<PairEntry> entries() const {
    std::vector<PairEntry> entries;
    if (hosts_.empty() || values_.empty()) return entries;
    const auto units =
        std::ranges::find_if(columns_, [](const Column& it) { return it.heading.has({"unit*"}); });
    for (const tables::CsvRecord& row : rows_) {
      for (const Column* value : values_) {
        PairEntry entry{row.line,
                        hosts_of(row),
                        cell_of(row, value->index),
                        value->heading.unit(),
                        test_of(row, *value),
                        value->heading.text()};
        if (units != columns_.end())
          entry.unit = parse_unit(cell_of(row, units->index)).value_or(entry.unit);
        if (row.cells.size() > width_)
          entry.fault = fmt::format("it has {} cells, and the header {}", row.cells.size(), width_);
        entries.push_back(std::move(entry));
      }
    }
    return entries;
  }

 private:
  /// How likely they are the two ends; 0 if they cannot be.
  [[nodiscard]] double fitness(const Column& left, const Column& right) const {
    double differing = 0;
    double alike = 0;
    double shared = 0;
    for (std::size_t at = 0; at < left.sample.size(); ++at) {
      differing += left.sample[at] != right.sample[at] ? 1 : 0;
      alike += are_alike(left.sample[at], right.sample[at]) ? 1 : 0;
      shared += static_cast<double>(right.distinct.count(lower_case(left.sample[at])));
    }
    const auto rows = static_cast<double>(left.sample.size());
    const bool are_named = left.heading.names_hosts() && right.heading.names_hosts();
    const bool are_numbers = left.is_mostly(is_amount) || right.is_mostly(is_amount);
    const bool may_be_numbers =
        (are_named || (!has_header_ && width_ == 3 && right.index == 1 && shared > 0)) &&
        left.is_whole() && right.is_whole();
    if (2 * differing < rows || (are_numbers && !may_be_numbers)) return 0;
    const double likeness = (are_named ? 2 : 0) + (alike / rows) + (shared > 0 ? 1 : 0);
    return likeness < 0.5 ? 0 : likeness + (are_numbers ? 0 : 1);
  }

  void find_hosts() {
    std::vector<const Column*> of_names;
    for (const Column& column : columns_) {
      if (column.is_mostly(is_host)) of_names.push_back(&column);
    }
    double best = 0;
    for (const Column* left : of_names) {
      for (const Column* right : of_names) {
        const double fit = left < right ? fitness(*left, *right) : 0;
        if (fit <= best) continue;
        best = fit;
        hosts_ = {left, right};
      }
    }
    for (const Column& column : columns_) {
      const bool is_named = column.heading.names_hosts();
      const auto is_pair = [&](const std::string& cell) {
        const std::vector<std::string> hosts = pair_in(cell);
        return hosts.size() == 2 && (is_named || !is_amount(hosts[0]));
      };
      const bool is_other = column.is_mostly(is_amount) || column.heading.names_setting();
      if (!column.is_mostly(is_pair) || (is_other && !is_named)) continue;
      std::set<std::string> names;
      for (const std::string& cell : column.distinct) {
        for (std::string& host : pair_in(cell)) names.insert(std::move(host));
      }
      const bool are_like = column.is_mostly([](const std::string& cell) {
        const std::vector<std::string> hosts = pair_in(cell);
        return hosts.size() == 2 && are_alike(hosts[0], hosts[1]);
      });
      const bool recur = names.size() < 2 * column.distinct.size();
      // Two columns of names such as "r1-n2" come first.
      const double fit = (is_named ? 1 : 0) + (are_like ? 0.6 : 0) + (recur ? 0.3 : 0);
      if (fit <= best) continue;
      best = fit;
      hosts_ = {&column};
    }
  }

  /// Several of the same merit are as many tests.
  void find_values() {
    int best = 0;
    for (const Column& column : columns_) {
      if (std::ranges::count(hosts_, &column) > 0 || !column.is_mostly(is_amount)) continue;
      const auto first = std::ranges::find_if(column.sample, is_amount);
      const Heading heading(column.heading.text() + " " +
                            first->substr(first->find_last_of("0123456789") + 1));
      const int merit = (2 * heading.merit()) + (column.is_whole() || heading.merit() > 0 ? 0 : 1);
      if (merit > best || (merit == best && !has_header_)) values_.clear();
      if (merit >= best) values_.push_back(&column);
      best = std::max(best, merit);
    }
  }

  /// Columns that say so, and others with few values which tell a pair's rows apart.
  void find_settings() {
    for (const Column& column : columns_) {
      const bool is_taken =
          std::ranges::count(hosts_, &column) + std::ranges::count(values_, &column) > 0;
      if (is_taken || column.heading.merit() > 0 || column.heading.names_aside() ||
          column.heading.names_hosts() || column.has_fractions()) {
        continue;
      }
      std::set<std::string_view> kinds;
      std::set<std::pair<std::string_view, std::string_view>> pairs;
      std::set<std::tuple<std::string_view, std::string_view, std::string_view>> runs;
      for (const tables::CsvRecord& row : rows_) {
        const std::string& cell = cell_of(row, column.index);
        if (cell.empty() || is_failure(cell)) continue;
        const std::string& left = cell_of(row, hosts_.front()->index);
        const std::string& right = cell_of(row, hosts_.back()->index);
        kinds.insert(cell);
        pairs.emplace(left, right);
        runs.emplace(left, right, cell);
      }
      const bool is_named = column.heading.names_setting();
      const bool divides = kinds.size() > 1 && 2 * kinds.size() <= rows_.size() &&
                           (is_named || 2 * runs.size() >= 3 * pairs.size());
      if (divides || (kinds.size() == 1 && is_named && !is_amount(*kinds.begin())))
        settings_.push_back(&column);
    }
  }

  [[nodiscard]] std::vector<std::string> hosts_of(const tables::CsvRecord& row) const {
    if (hosts_.size() == 1) return pair_in(cell_of(row, hosts_.front()->index));
    std::vector<std::string> hosts;
    for (const Column* column : hosts_) {
      if (is_host(cell_of(row, column->index))) hosts.push_back(cell_of(row, column->index));
    }
    return hosts;
  }

  [[nodiscard]] std::string test_of(const tables::CsvRecord& row, const Column& value) const {
    std::vector<std::string> parts;
    for (const Column* column : settings_) {
      const std::string cell = printable(cell_of(row, column->index));
      const bool needs_name = has_header_ && is_amount(cell);
      if (!cell.empty())
        parts.push_back(needs_name ? fmt::format("{}={}", column->heading.text(), cell) : cell);
    }
    if (values_.size() > 1) parts.push_back(value.heading.text());
    return fmt::to_string(fmt::join(parts, " "));
  }

  PairRows rows_;
  bool has_header_;
  std::size_t width_ = 0;
  std::vector<Column> columns_;
  std::vector<const Column*> hosts_;  // One of pairs, or two of names.
  std::vector<const Column*> values_;
  std::vector<const Column*> settings_;
};

}  // namespace

std::vector<PairEntry> read_list(std::span<const std::string> header, PairRows rows) {
  return ListReader(header, rows).entries();
}

}  // namespace ringway::explain
