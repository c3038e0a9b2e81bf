#include "tables/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/errors.hpp"
#include "tables/number_text.hpp"
#include "tables/selection.hpp"

namespace ringway::tables {
namespace {

bool is_value(std::string_view cell) { return is_number(cell) && !is_missing(cell); }
bool is_text(std::string_view cell) { return !is_number(cell) && !is_missing(cell); }

bool is_comment(const CsvRecord& record) {
  return record.cells.front() == "#" || record.cells.front().starts_with("# ");
}

std::size_t filled_cells(const CsvRecord& record) {
  return record.cells.size() - std::ranges::count(record.cells, "");
}

struct Body {
  std::size_t width = 0;
  std::size_t number_bytes = 0;
};

/// Finds the row width whose rows hold the most numeric text. That is the width of the table.
Body find_body(std::span<const CsvRecord> records) {
  std::map<std::size_t, std::size_t> bytes_by_width;
  for (const CsvRecord& record : records) {
    if (is_comment(record)) continue;
    for (const std::string& cell : record.cells) {
      if (is_value(cell)) bytes_by_width[record.cells.size()] += cell.size();
    }
  }
  Body body;
  for (const auto& [width, bytes] : bytes_by_width) {
    if (bytes >= body.number_bytes) body = {width, bytes};
  }
  return body;
}

/// Counts the numbers and the texts in each column, over the rows that have any number.
struct ColumnCounts {
  std::vector<std::size_t> values;
  std::vector<std::size_t> texts;

  ColumnCounts(std::span<const CsvRecord> records, std::size_t width)
      : values(width), texts(width) {
    for (const CsvRecord& record : records) {
      if (record.cells.size() != width || is_comment(record)) continue;
      if (std::ranges::none_of(record.cells, is_value)) continue;
      for (std::size_t column = 0; column < width; ++column) {
        values[column] += is_value(record.cells[column]) ? 1 : 0;
        texts[column] += is_text(record.cells[column]) ? 1 : 0;
      }
    }
  }

  /// Returns true if the record has a cell of that kind in a numeric column.
  [[nodiscard]] bool finds(bool (*is_kind)(std::string_view), const CsvRecord& record) const {
    for (std::size_t column = 0; column < std::min(values.size(), record.cells.size()); ++column) {
      const bool has_numbers = values[column] > 0 && values[column] >= texts[column];
      if (has_numbers && is_kind(record.cells[column])) return true;
    }
    return false;
  }
};

/// If the row's numbers count up in steps of one, and there are at least three, returns the first.
std::optional<double> start_of_count(const CsvRecord& record) {
  std::vector<double> numbers;
  for (const std::string& cell : record.cells) {
    if (const auto number = parse_number(cell, '.')) numbers.push_back(*number);
  }
  const auto gap =
      std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; });
  return numbers.size() >= 3 && gap == numbers.end() ? std::optional{numbers.front()}
                                                     : std::nullopt;
}

/// Returns true if the first row is a header of numbers: years, or the numbers from 0 that pandas
/// writes for unnamed columns.
bool begins_with_numbers_as_names(std::span<const CsvRecord> rows) {
  const auto start = start_of_count(rows.front());
  constexpr int kFirstYear = 1800;
  constexpr int kLastYear = 2200;
  return start && (*start == 0 || (*start >= kFirstYear && *start <= kLastYear)) &&
         rows.size() > 1 && !start_of_count(rows[1]);
}

}  // namespace

char find_separator(std::string_view sample) {
  char best = ',';
  std::size_t max_bytes = 0;
  // "1,5" may be one number, so tab, semicolon and bar are tried before the comma, and win ties.
  // Blanks also occur inside cells, so they are tried last.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    CsvRecords records(separator);
    std::vector<CsvRecord> rows = records.feed(sample);
    const Body body = find_body(rows);
    if (body.number_bytes > max_bytes && (body.width > 1 || separator == ',')) {
      best = separator;
      max_bytes = body.number_bytes;
    }
  }
  return best;
}

CsvLayout::CsvLayout(std::span<const CsvRecord> sample) : width(find_body(sample).width) {
  const ColumnCounts counts(sample, width);
  const auto first_clean = std::ranges::find_if(sample, [&](const CsvRecord& record) {
    return record.cells.size() == width && !is_comment(record) && counts.finds(is_value, record) &&
           !counts.finds(is_text, record);
  });
  if (first_clean == sample.end()) throw_invalid("the file has no row of numbers");
  first_data_line = first_clean->line;

  // The header is the fullest row above the first clean row. A row of mostly numbers is data, even
  // if it has an error.
  const CsvRecord* heading = nullptr;
  for (const CsvRecord& record : std::span{sample.begin(), first_clean}) {
    const std::size_t least = heading == nullptr ? (width / 2) : filled_cells(*heading);
    const bool fits = record.cells.size() + 1 >= width && filled_cells(record) <= width;
    const std::size_t numbers = std::ranges::count_if(record.cells, is_value);
    const bool has_names = 2 * numbers <= width || start_of_count(record);
    if (fits && has_names && (filled_cells(record) > least || width == 1)) {
      heading = &record;
    } else if (counts.finds(is_value, record) && (heading != nullptr || !has_names)) {
      first_data_line = std::min(first_data_line, record.line);
    }
  }
  if (heading == nullptr && begins_with_numbers_as_names({first_clean, sample.end()})) {
    heading = &*first_clean;
    ++first_data_line;
  }
  if (heading != nullptr) {
    header = heading->cells;
    if (header.front().starts_with("# "))
      header.front().erase(0, 2);  // NumPy writes its header as a comment.
  }

  for (std::size_t column = 0; column < width; ++column) {
    const bool is_named = column < header.size() && !header[column].empty();
    // With no header, a column that begins with missing values looks the same as a margin.
    const bool is_inside = header.empty() && column > 0 && column + 1 < width;
    if (counts.values[column] < counts.texts[column]) {
      text_columns.push_back(column);
    } else {
      const bool is_numeric = counts.values[column] > 0 || is_named || is_inside;
      (is_numeric ? number_columns : blank_columns).push_back(column);
    }
  }
}

bool CsvLayout::is_data(const CsvRecord& record) const {
  return record.line >= first_data_line && !is_comment(record) &&
         (record.cells != header || std::ranges::none_of(header, is_text));
}

std::string CsvLayout::name(std::size_t column) const {
  if (column < header.size() && !header[column].empty()) return header[column];
  return name_of_position(column);
}

}  // namespace ringway::tables
