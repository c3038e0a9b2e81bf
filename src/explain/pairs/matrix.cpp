#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "explain/pairs/layouts.hpp"

namespace ringway::explain {
namespace {

bool is_content(const std::string& cell) {
  return is_amount(cell) || is_blank(cell) || is_failure(cell);
}

PairEntry refused(const tables::CsvRecord& row, std::string fault) {
  PairEntry entry{row.line, {}};
  entry.fault = std::move(fault);
  return entry;
}

/// A label, and then mostly values. In a list the second cell is the other host.
bool is_matrix_row(const tables::CsvRecord& row) {
  const auto values = std::span{row.cells}.subspan(1);
  if (values.empty()) return is_host(row.cells.front());
  return (is_content(values.front()) || !are_alike(values.front(), row.cells.front())) &&
         2 * std::ranges::count_if(values, is_content) >= std::ssize(values);
}

std::set<std::string> labels_of(PairRows rows) {
  std::set<std::string> labels;
  for (const tables::CsvRecord& row : rows) labels.insert(lower_case(row.cells.front()));
  return labels;
}

/// Such as "Average" or "Remarks", beside or below the nodes.
bool is_margin(const std::string& label) {
  const Heading heading(label);
  return label.find_first_of("0123456789") == std::string::npos &&
         (heading.merit() > 0 || heading.names_aside() ||
          heading.has({"min", "max", "total", "sum"}));
}

/// The header's cells over the values. Between blanks, a corner may have no word or several.
std::span<const std::string> column_names(PairRows rows, bool is_aligned) {
  const std::span header{rows.front().cells};
  const std::set<std::string> labels = labels_of(rows.subspan(1));
  const auto is_name = [&](const std::string& cell) {
    return labels.contains(lower_case(cell)) || are_alike(cell, rows.back().cells.front());
  };
  if (is_aligned) return header.subspan(is_name(header.front()) ? 0 : 1);
  return {std::ranges::find_if(header, is_name), header.end()};
}

/// Zeros also fill the half of a matrix that was not run.
void drop_unrun_half(std::vector<PairEntry>& entries) {
  const auto is_zero = [](const PairEntry& entry) {
    return !entry.value.empty() && entry.value.find_first_not_of("0.,") == std::string::npos;
  };
  if (2 * std::ranges::count_if(entries, is_zero) >= std::ssize(entries)) {
    std::set<std::vector<std::string>> measured;
    for (const PairEntry& entry : entries) {
      if (entry.fault.empty() && !is_zero(entry)) measured.insert({entry.hosts[1], entry.hosts[0]});
    }
    std::erase_if(entries,
                  [&](const PairEntry& it) { return is_zero(it) && measured.contains(it.hosts); });
  }
}

}  // namespace

std::size_t matrix_height(PairRows rows) {
  const std::vector<std::string>& header = rows.front().cells;
  if (rows.size() < 3 || header.size() < 2 || !is_matrix_row(rows[1])) return 0;
  const std::string& sample = header[header.size() / 2];
  std::set<std::string> names;
  for (const std::string& cell : header) names.insert(lower_case(cell));
  if (names.size() < header.size() || !is_host(sample)) return 0;

  std::set<std::string> labels;
  std::size_t named = 0;
  std::size_t alike = 0;
  std::size_t cells = 0;
  for (const tables::CsvRecord& row :
       rows.subspan(1, std::min(rows.size() - 1, 4 * header.size()))) {
    const std::string label = lower_case(row.cells.front());
    const bool is_like = are_alike(label, sample);
    const bool belongs = is_like || names.contains(label) || row.cells.size() >= header.size();
    if (!is_matrix_row(row) || !belongs || !labels.insert(label).second) break;
    named += names.count(label);
    alike += is_like ? 1 : 0;
    cells = std::max(cells, row.cells.size());
  }
  // Numbers as names must be on both edges; other names may be one rack's against another's.
  const bool is_square = named >= 2 && 2 * named >= header.size() && 2 * named > labels.size();
  const bool is_oblong = alike >= 2 && !is_amount(sample) && cells > 2 &&
                         std::ranges::count_if(header, [&](const std::string& it) {
                           return are_alike(it, sample);
                         }) > 1;
  const bool is_data = is_amount(header.front()) ? named < header.size()
                                                 : is_amount(header.back()) && !is_amount(sample);
  return (is_square || is_oblong) && !is_data ? labels.size() + 1 : 0;
}

std::vector<PairEntry> read_matrix(PairRows rows, bool is_aligned) {
  const std::span names = column_names(rows, is_aligned);
  const std::span corner =
      std::span{rows.front().cells}.first(rows.front().cells.size() - names.size());
  std::string corner_text;
  for (const std::string& word : corner) corner_text += word + " ";
  const Unit unit = Heading(corner_text).unit();
  const bool is_upper = rows[1].cells.size() > rows.back().cells.size();

  std::vector<PairEntry> entries;
  for (const tables::CsvRecord& row : rows.subspan(1)) {
    const std::string& host = row.cells.front();
    if (is_margin(host)) continue;
    if (!is_host(host)) {
      entries.push_back(refused(row, "it does not begin with a node's name"));
      continue;
    }
    std::vector<std::string> values(row.cells.begin() + 1, row.cells.end());
    const std::size_t own = std::ranges::find(names, lower_case(host), lower_case) - names.begin();
    if (!is_aligned && values.size() < names.size()) {
      const std::size_t lacking = names.size() - values.size();
      const bool is_triangle = is_upper ? lacking - own <= 1 : values.size() - own <= 1;
      if (!is_triangle && (lacking > 1 || own > values.size())) {
        entries.push_back(refused(row, "it does not say which of its cells are empty"));
        continue;
      }
      if (!is_triangle) values.insert(values.begin() + static_cast<long>(own), "");
      if (is_triangle && is_upper) values.insert(values.begin(), lacking, "");
    }
    if (values.size() > names.size()) {
      entries.push_back(
          refused(row, fmt::format("it has {} values for {} nodes", values.size(), names.size())));
      continue;
    }
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (column != own && !is_blank(values[column]) && !is_margin(names[column]))
        entries.push_back({row.line, {host, names[column]}, values[column], unit});
    }
  }
  drop_unrun_half(entries);
  return entries;
}

}  // namespace ringway::explain
