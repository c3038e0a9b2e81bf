#include "tables/csv_reader.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/units.hpp"
#include "tables/number_text.hpp"

namespace ringway::tables {
namespace {

constexpr std::size_t kPortionBytes = 64 * kKiB;
constexpr std::size_t kSampleLines = 100;

std::string read_portion(std::istream& text) {
  std::string portion(kPortionBytes, '\0');
  portion.resize(text.read(portion.data(), std::ssize(portion)).gcount());
  if (text.bad()) throw_invalid("the file cannot be read");
  if (portion.find('\0') != std::string::npos) {
    throw_invalid("the file is not UTF-8 text; save the table as CSV in UTF-8");
  }
  return portion;
}

std::string read_sample(std::istream& text) {
  std::string sample;
  for (std::size_t lines = 0;
       text && lines < kSampleLines && sample.size() <= CsvRecords::kMaxRecordBytes;) {
    const std::string portion = read_portion(text);
    lines += std::max(std::ranges::count(portion, '\n'), std::ranges::count(portion, '\r'));
    sample += portion;
  }
  if (sample.starts_with("\ufeff")) sample.erase(0, 3);
  if (!text) sample += '\n';
  return sample;
}

bool is_totals(const CsvRecord& record) {
  const std::string& label = record.cells.front();
  if (label.empty() || std::string_view("TtGgSs").find(label.front()) == std::string::npos)
    return false;
  constexpr std::array kLabels{"total", "total:", "totals", "grand total", "sum"};
  return std::ranges::any_of(kLabels, [&](const char* word) { return same_word(label, word); });
}

}  // namespace

CsvReader::CsvReader(std::istream& text, char decimal_mark)
    : CsvReader(text, decimal_mark, read_sample(text)) {}

CsvReader::CsvReader(std::istream& text, char decimal_mark, const std::string& sample)
    : text_(text),
      separator_(find_separator(sample)),
      decimal_mark_(decimal_mark),
      records_(separator_ == decimal_mark && sample.find('"') == std::string::npos ? ';'
                                                                                   : separator_),
      batch_(records_.feed(sample)),
      layout_(batch_) {
  for (const CsvRecord& record : batch_) {
    if (!layout_.is_data(record) || record.cells.size() != layout_.width) continue;
    for (const std::size_t column : layout_.number_columns)
      learn_decimal_mark(record.cells[column]);
  }
  const CsvRecord& first = batch_.front();
  if (decimal_mark_ == 0 && separator_ == ',' && layout_.width == 2 && first.cells.size() == 1 &&
      layout_.header.empty() && layout_.text_columns.empty()) {
    throw_invalid(
        "line {}: '{}' could be a title above two columns, or the name of one column with decimal "
        "commas; add --decimal . or --decimal ,",
        first.line, first.cells.front());
  }
}

std::vector<std::string> CsvReader::number_columns() const { return names(layout_.number_columns); }
std::vector<std::string> CsvReader::text_columns() const { return names(layout_.text_columns); }

std::vector<std::string> CsvReader::names(std::span<const std::size_t> columns) const {
  std::vector<std::string> names;
  for (const std::size_t column : columns) names.push_back(layout_.name(column));
  return names;
}

void CsvReader::keep(std::span<const std::size_t> columns, std::optional<std::size_t> last) {
  kept_.clear();
  for (const std::size_t column : columns) kept_.push_back(layout_.number_columns[column]);
  if (last) kept_.push_back(layout_.number_columns[*last]);
}

/// Moves `next_` to the next row of data. Returns false at the end of the file.
bool CsvReader::find_row() {
  while (next_ == batch_.size() || !layout_.is_data(batch_[next_])) {
    if (next_ < batch_.size()) {
      ++next_;
    } else if (!refill()) {
      return false;
    }
  }
  return true;
}

bool CsvReader::read(std::vector<double>& row) {
  if (!find_row()) return false;
  CsvRecord record = std::move(batch_[next_++]);
  // A last row of totals is skipped, unless the table had such a row before.
  if (is_totals(record) && !std::exchange(has_totals_, true) && !find_row()) return false;
  line_ = record.line;
  while (record.cells.size() > layout_.width && record.cells.back().empty())
    record.cells.pop_back();
  if (record.cells.size() > layout_.width || record.cells.size() <= layout_.number_columns.back()) {
    throw_invalid("line {}: the table has {} columns, but this row has {}", line_, layout_.width,
                  record.cells.size());
  }
  for (const std::size_t column : layout_.blank_columns) {
    if (column >= record.cells.size() || is_missing(record.cells[column])) continue;
    if (!is_number(record.cells[column])) continue;
    throw_invalid(
        "line {}: {} was empty at the start of the file; give the column a name in a header row",
        line_, layout_.name(column));
  }
  row.clear();
  for (const std::size_t column : kept_) row.push_back(number(record, column));
  return true;
}

bool CsvReader::refill() {
  if (at_end_) return false;
  const std::string portion = read_portion(text_);
  at_end_ = portion.empty();
  batch_ = records_.feed(portion);
  next_ = 0;
  return true;
}

void CsvReader::learn_decimal_mark(std::string_view cell) {
  if (decimal_mark_ != 0) return;
  const bool by_point = parse_number(cell, '.').has_value();
  if (by_point != parse_number(cell, ',').has_value()) decimal_mark_ = by_point ? '.' : ',';
}

double CsvReader::number(const CsvRecord& record, std::size_t column) {
  const std::string& cell = record.cells[column];
  if (decimal_mark_ == 0 && cell.find_first_of(".,") != std::string::npos) {
    learn_decimal_mark(cell);
    // Files with semicolons usually come from countries where 1.234 means more than a thousand.
    const bool point_is_decimal =
        separator_ == ',' || (separator_ != ';' && cell.find(',') == std::string::npos);
    if (decimal_mark_ == 0 && is_number(cell) && !point_is_decimal) {
      throw_invalid(
          "line {}: the mark in '{}' could separate decimals or thousands; add --decimal . or "
          "--decimal ,",
          record.line, cell);
    }
    if (decimal_mark_ == 0 && is_number(cell)) decimal_mark_ = '.';
  }
  if (const auto value = parse_number(cell, decimal_mark_ == ',' ? ',' : '.')) return *value;
  if (is_missing(cell)) return std::numeric_limits<double>::quiet_NaN();
  throw_invalid(
      "line {}, {}: '{:.40}' {}", record.line, layout_.name(column), cell,
      is_number(cell) ? "has a different decimal mark from the other numbers" : "is not a number");
}

}  // namespace ringway::tables
