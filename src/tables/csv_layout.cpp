#include "tables/csv_layout.hpp"

#include <algorithm>
#include <map>

#include "base/errors.hpp"
#include "tables/number_text.hpp"

namespace ringway {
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

/// The width whose rows hold the most numbers.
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

/// The header that pandas writes for columns without names, with or without its index.
bool counts_from_zero(std::span<const std::string> cells) {
  if (cells.front().empty()) cells = cells.subspan(1);
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) return false;
  }
  return cells.size() >= 3;
}

}  // namespace

char find_separator(std::string_view sample) {
  char best = ',';
  std::size_t most_bytes = 0;
  // With nothing to cut, "1,5" is one number, so a separator that cuts has the first claim. Blanks
  // also occur inside cells, and so have to do better than no cut at all.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    CsvRecords records(separator);
    std::vector<CsvRecord> rows = records.feed(sample);
    const Body body = find_body(rows);
    if (body.number_bytes > most_bytes && (body.width > 1 || separator == ',')) {
      best = separator;
      most_bytes = body.number_bytes;
    }
  }
  return best;
}

CsvLayout::CsvLayout(std::span<const CsvRecord> sample) : width(find_body(sample).width) {
  std::vector<std::size_t> values(width);
  std::vector<std::size_t> texts(width);
  for (const CsvRecord& record : sample) {
    if (record.cells.size() != width || is_comment(record)) continue;
    if (std::ranges::none_of(record.cells, is_value)) continue;
    for (std::size_t column = 0; column < width; ++column) {
      values[column] += is_value(record.cells[column]) ? 1 : 0;
      texts[column] += is_text(record.cells[column]) ? 1 : 0;
    }
  }
  const auto has_in_number_columns = [&](const CsvRecord& record, auto is_kind) {
    for (std::size_t column = 0; column < std::min(width, record.cells.size()); ++column) {
      if (values[column] > 0 && values[column] >= texts[column] && is_kind(record.cells[column])) {
        return true;
      }
    }
    return false;
  };
  const auto first_clean = std::ranges::find_if(sample, [&](const CsvRecord& record) {
    return record.cells.size() == width && !is_comment(record) &&
           has_in_number_columns(record, is_value) && !has_in_number_columns(record, is_text);
  });
  if (first_clean == sample.end()) throw_invalid("there is no row of numbers");
  first_data_line = first_clean->line;

  // The header is the fullest row above that. Later rows with numbers are data, if faulty.
  const CsvRecord* heading = nullptr;
  for (const CsvRecord& record : std::span{sample.begin(), first_clean}) {
    const std::size_t least = heading == nullptr ? (width / 2) : filled_cells(*heading);
    const bool fits = record.cells.size() + 1 >= width && filled_cells(record) <= width;
    if (fits && (filled_cells(record) > least || width == 1)) {
      heading = &record;
    } else if (heading != nullptr && has_in_number_columns(record, is_value)) {
      first_data_line = std::min(first_data_line, record.line);
    }
  }
  if (heading == nullptr && counts_from_zero(first_clean->cells)) {
    heading = &*first_clean;
    ++first_data_line;
  }
  if (heading != nullptr) {
    header = heading->cells;
    if (header.front().starts_with("# ")) header.front().erase(0, 2);  // As NumPy writes it.
  }

  for (std::size_t column = 0; column < width; ++column) {
    const bool is_named = column < header.size() && !header[column].empty();
    if (values[column] < texts[column]) {
      text_columns.push_back(column);
    } else if (values[column] > 0 || is_named) {
      number_columns.push_back(column);
    }
  }
}

bool CsvLayout::is_data(const CsvRecord& record) const {
  return record.line >= first_data_line && !is_comment(record) &&
         (record.cells != header || counts_from_zero(header));
}

std::string CsvLayout::name(std::size_t column) const {
  if (column < header.size() && !header[column].empty()) return header[column];
  return fmt::format("column {}", column + 1);
}

}  // namespace ringway
