#include "explain/pairs/table.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "explain/pairs/layouts.hpp"

namespace ringway::explain {
namespace {

/// The separator is the one that reads the most of this much.
constexpr std::size_t kSampleBytes = 256 * kKiB;
/// Stands for two blanks or more, between columns whose headers have several words.
constexpr char kGap = '\x1f';

using Records = std::vector<tables::CsvRecord>;

/// Without colours and Markdown's emphasis.
std::string bare(std::string_view cell) {
  cell = trimmed(cell);
  while (cell.starts_with("\u00a0")) cell.remove_prefix(2);
  while (cell.ends_with("\u00a0")) cell.remove_suffix(2);
  std::string text = without_colours(trimmed(cell));
  std::erase_if(text, [](char letter) { return letter == '*' || letter == '`'; });
  return text;
}

/// A number keeps its unit, and punctuation goes.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (const std::string& part : split(bare(line), " \t|;\"()")) {
    std::vector<std::string> pieces =
        part.find('>') == std::string::npos ? split(part, "=") : std::vector{part};
    if (const std::size_t colon = part.rfind(':');
        pieces.size() == 1 && colon != std::string::npos && !is_amount(part.substr(0, colon)) &&
        part.find(':') == colon && is_amount(part.substr(colon + 1))) {
      pieces = {part.substr(0, colon), part.substr(colon + 1)};
    }
    for (std::string& word : pieces) {
      word.erase(word.find_last_not_of(",:.") + 1);
      if (!words.empty() && parse_unit(word) && is_amount(words.back() + word)) {
        words.back() += word;
      } else if (!word.empty()) {
        words.push_back(std::move(word));
      }
    }
  }
  return words;
}

Records cut_at_blanks(std::string_view text, bool at_gaps) {
  Records records;
  for (std::size_t number = 0; const std::string_view line : lines_of(text)) {
    tables::CsvRecord& record = records.emplace_back(++number);
    if (!at_gaps) record.cells = words_of(line);
    for (std::string_view rest = at_gaps ? trimmed(line) : ""; !rest.empty();) {
      const std::size_t end = std::min(rest.find("  "), rest.size());
      record.cells.emplace_back(rest.substr(0, end));
      rest = trimmed(rest.substr(end));
    }
  }
  return records;
}

/// Without rules, empty rows, empty cells at the end of a row, and an empty margin.
Records records_of(std::string_view text, char separator) {
  Records records;
  if (separator == ' ' || separator == kGap) {
    records = cut_at_blanks(text, separator == kGap);
  } else {
    tables::CsvRecords reader(separator);
    records = reader.feed(text);
    std::ranges::move(reader.feed(""), std::back_inserter(records));
  }
  for (tables::CsvRecord& record : records) {
    for (std::string& cell : record.cells) cell = bare(cell);
    while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
  }
  std::erase_if(records, [](const tables::CsvRecord& record) {
    return std::ranges::all_of(record.cells, [](const std::string& cell) {
      return cell.find_first_not_of("-=:+| ") == std::string::npos;
    });
  });
  std::size_t margin = SIZE_MAX;
  const auto empty_cells = [](const tables::CsvRecord& record) -> std::size_t {
    return std::ranges::find_if_not(record.cells, &std::string::empty) - record.cells.begin();
  };
  for (const tables::CsvRecord& record : records) {
    if (record.cells.size() > empty_cells(record) + 1)
      margin = std::min(margin, empty_cells(record));
  }
  for (tables::CsvRecord& record : records) {
    const auto drop = static_cast<long>(std::min(margin, empty_cells(record)));
    record.cells.erase(record.cells.begin(), record.cells.begin() + drop);
  }
  return records;
}

std::string joined(const tables::CsvRecord& record) {
  const std::string text = fmt::to_string(fmt::join(record.cells, " "));
  return std::string(
      trimmed(std::string_view(text).substr(std::min(text.find_first_not_of("# "), text.size()))));
}

/// The rows under one title or header.
struct Section {
  Heading title;
  std::vector<PairEntry> entries;
  bool is_labelled = false;  ///< By a header that speaks of hosts or speeds, or as a matrix.
};

/// Cuts a file's records into sections, and reads each in its layout.
class Sections {
 public:
  Sections(const Records& records, char separator) : separator_(separator) {
    for (PairRows rest = records; !rest.empty();) rest = rest.subspan(read_next(rest));
  }

  std::vector<Section> sections;
  std::vector<const tables::CsvRecord*> titles;

 private:
  static bool has_amount(const tables::CsvRecord& row) {
    return std::ranges::any_of(row.cells, is_amount);
  }

  static bool is_header(const tables::CsvRecord& row) {
    return row.cells.size() > 1 && !has_amount(row) &&
           std::ranges::any_of(row.cells, [](const std::string& cell) {
             return Heading(cell).merit() > 0 && !is_failure(cell);
           });
  }

  [[nodiscard]] bool is_title(const tables::CsvRecord& row) const {
    if (row.cells.front().starts_with('#')) return true;
    if (separator_ == ' ')
      return header_.empty() ? read_typed_line(row).hosts.size() < 2 : row.cells.size() < 2;
    return row.cells.size() == 1 && (is_amount(row.cells.front()) || !is_pair(row.cells.front()));
  }

  static bool is_pair(const std::string& cell) {
    const std::vector<std::string> hosts = pair_in(cell);
    return hosts.size() == 2 && are_alike(hosts[0], hosts[1]);
  }

  /// A header of unknown words shows by having text over a number.
  static bool heads(PairRows rows) {
    const std::vector<std::string>& cells = rows.front().cells;
    if (rows.size() < 2 || cells.size() < 2 || has_amount(rows.front()) ||
        is_failure(cells.back()) || is_blank(cells.back()))
      return false;
    const std::vector<std::string>& below = rows[1].cells;
    return below.size() <= cells.size() && below.size() + 1 >= cells.size() &&
           has_amount(rows[1]) && (below.size() == cells.size() || !is_header(rows[1]));
  }

  /// Returns how many rows it took.
  std::size_t read_next(PairRows rows) {
    if (const std::size_t height = matrix_height(rows); height > 0) {
      add(read_matrix(rows.first(height), separator_ != ' ' && separator_ != kGap), true);
      return height;
    }
    const tables::CsvRecord& first = rows.front();
    if (is_header(first) || (sections.empty() && heads(rows))) {
      header_ = first.cells;
      if (header_.front() == "#" && separator_ == ' ') header_.erase(header_.begin());
      if (separator_ == ' ') drop_header_unless_it_fits(rows);
      return note_title(first, /*is_name=*/header_.empty());
    }
    if (is_title(first)) return note_title(first, /*is_name=*/true);

    std::size_t height = 1;
    while (height < rows.size() && !is_title(rows[height]) && !is_header(rows[height]) &&
           matrix_height(rows.subspan(height)) == 0) {
      ++height;
    }
    std::vector<PairEntry> entries;
    if (separator_ == ' ' && header_.empty()) {
      std::ranges::transform(rows.first(height), std::back_inserter(entries), read_typed_line);
    } else {
      entries = read_list(header_, rows.first(height));
    }
    if (entries.empty()) {
      for (const tables::CsvRecord& row : rows.first(height)) note_title(row, /*is_name=*/true);
      return height;
    }
    add(std::move(entries), std::ranges::any_of(header_, [](const std::string& cell) {
          return Heading(cell).names_hosts() || Heading(cell).merit() > 0;
        }));
    return height;
  }

  /// Between blanks a header's words may not be its columns. It is then only a title.
  void drop_header_unless_it_fits(PairRows rows) {
    const PairRows below = rows.subspan(1, std::min<std::size_t>(rows.size() - 1, 3));
    const auto fits = [&](const tables::CsvRecord& row) {
      return row.cells.size() == header_.size();
    };
    if (std::ranges::none_of(below, fits)) header_.clear();
  }

  std::size_t note_title(const tables::CsvRecord& row, bool is_name) {
    titles.push_back(&row);
    if (is_name) title_ = std::string(trimmed(title_.substr(0, 200) + " " + joined(row)));
    return 1;
  }

  void add(std::vector<PairEntry> entries, bool is_labelled) {
    sections.push_back({Heading(std::exchange(title_, {})), std::move(entries), is_labelled});
  }

  char separator_;
  std::vector<std::string> header_;
  std::string title_;
};

/// A comma is the decimal mark if some number needs it to be, or could where semicolons separate.
char decimal_mark_of(std::span<const Section> sections, char separator) {
  long votes = 0;
  for (const Section& section : sections) {
    for (const PairEntry& entry : section.entries)
      votes += (parse_amount(entry.value, ',') ? 1 : 0) - (parse_amount(entry.value, '.') ? 1 : 0);
  }
  const auto has_comma = [](const PairEntry& entry) {
    return entry.value.find(',') != std::string::npos;
  };
  const bool may = separator == ';' && std::ranges::any_of(sections, [&](const Section& section) {
                     return std::ranges::any_of(section.entries, has_comma);
                   });
  return votes > 0 || (votes == 0 && may) ? ',' : '.';
}

/// A file as one separator reads it.
class Reading {
 public:
  Reading(std::string name, std::string_view text, char separator)
      : name_(std::move(name)), lines_(lines_of(text)) {
    const Records records = records_of(text, separator);
    const Sections cut(records, separator);
    const char mark = decimal_mark_of(cut.sections, separator);
    for (const Section& section : cut.sections) add(section, mark);
    for (const tables::CsvRecord* row : cut.titles) report_if_result(*row);
    std::ranges::stable_sort(unread, {}, &UnreadLine::line);
    const auto repeats = std::ranges::unique(unread, {}, &UnreadLine::line);
    unread.erase(repeats.begin(), repeats.end());
    // Any log has a line with two words and a number.
    const bool is_most = lines_read_ >= 2 && 2 * lines_read_ > records.size();
    if (lines_read_ < unread.size() || (!is_most && 2 * vouched_ <= numbers)) numbers = 0;
  }

  std::vector<PairTable> tables;
  std::vector<UnreadLine> unread;
  std::size_t numbers = 0;  ///< 0 if this is no table of pairs.

 private:
  /// A title begins other tests if it names one, or if pairs come again under it.
  void take_title(const Section& section) {
    const Heading& title = section.title;
    if (title.text().empty()) return;
    if (!title.unit().name.empty() || title.unit().is_time || title.merit() > 3)
      title_unit_ = title.unit();
    const bool repeats = std::ranges::any_of(
        section.entries, [&](const PairEntry& entry) { return pairs_.contains(entry.hosts); });
    const bool counts_gpus =
        title.has({"gpus"}) ||
        fmt::format(" {}", lower_case(title.text())).find(" 1 gpu") != std::string::npos;
    if (title.names_collective() || counts_gpus || repeats) title_ = title.text();
  }

  void add(const Section& section, char mark) {
    take_title(section);
    for (std::size_t last_line = 0; const PairEntry& entry : section.entries) {
      const std::optional<Amount> amount = parse_amount(entry.value, mark);
      if (const std::string fault = fault_of(entry, amount.has_value()); !fault.empty()) {
        report(entry.line, fault);
        continue;
      }
      if (lower_case(entry.hosts[0]) == lower_case(entry.hosts[1])) {
        if (amount && amount->value > 0) report(entry.line, "both ends are the same node");
        continue;
      }
      const bool has_unit = amount && !amount->unit.name.empty();
      add(entry, amount ? std::max(0.0, amount->value) : 0, has_unit ? amount->unit : entry.unit);
      lines_read_ += std::exchange(last_line, entry.line) != entry.line ? 1 : 0;
      numbers += amount ? 1 : 0;
      const bool is_vouched =
          section.is_labelled ||
          (has_unit && (!amount->unit.is_time || are_alike(entry.hosts[0], entry.hosts[1])));
      vouched_ += amount && is_vouched ? 1 : 0;
    }
  }

  static std::string fault_of(const PairEntry& entry, bool has_amount) {
    if (!entry.fault.empty()) return entry.fault;
    if (entry.hosts.size() != 2)
      return fmt::format("it names {} nodes, not two", entry.hosts.size());
    if (has_amount || is_blank(entry.value) || is_failure(entry.value)) return "";
    return fmt::format("'{}' is not a number", printable(entry.value));
  }

  void add(const PairEntry& entry, double value, Unit unit) {
    const std::string test(trimmed(title_ + " " + entry.test));
    if (unit.name.empty() && !unit.is_time) {
      const auto last = last_unit_.find(lower_case(test));
      unit = last == last_unit_.end() ? title_unit_ : last->second;
    }
    const auto [place, is_new] =
        places_.try_emplace({lower_case(test), unit.is_time}, tables.size(), unit);
    auto& [index, tables_unit] = place->second;
    if (is_new) tables.push_back({name_, test, {}, "", unit.is_time, entry.measure});
    if (tables_unit.name.empty()) tables_unit = unit;
    last_unit_[lower_case(test)] = unit;
    tables[index].unit = tables_unit.name;
    tables[index].results.push_back(
        {entry.hosts[0], entry.hosts[1],
         unit.name.empty() ? value : value * (unit.scale / tables_unit.scale)});
    pairs_.insert(entry.hosts);
    for (const std::string& host : entry.hosts) hosts_.insert(lower_case(host));
  }

  /// What was taken for a title is a result if it names a node that others have.
  void report_if_result(const tables::CsvRecord& row) {
    if (row.cells.front().starts_with('#') ||
        std::ranges::any_of(row.cells, [](const std::string& cell) {
          return !is_amount(cell) && Heading(cell).merit() > 0;
        }))
      return;
    for (const std::string& word : split(lower_case(joined(row)), " ,;:|\t<>")) {
      const bool names_node =
          hosts_.contains(word) || std::ranges::any_of(pair_in(word), [&](const std::string& it) {
            return hosts_.contains(it);
          });
      if (names_node && !is_amount(word))
        return report(row.line, "it is not two nodes and a number");
    }
  }

  void report(std::size_t line, const std::string& reason) {
    const std::string_view text = line <= lines_.size() ? trimmed(lines_[line - 1]) : "";
    unread.push_back({name_, line, printable(text, 200), reason});
  }

  std::string name_;
  std::vector<std::string_view> lines_;
  std::map<std::pair<std::string, bool>, std::pair<std::size_t, Unit>> places_;
  std::map<std::string, Unit> last_unit_;
  std::set<std::vector<std::string>> pairs_;
  std::set<std::string> hosts_;
  std::string title_;
  Unit title_unit_;
  std::size_t lines_read_ = 0;
  std::size_t vouched_ = 0;  // Numbers with a unit or a header that says what they are.
};

std::optional<char> find_pairs_separator(std::string_view text) {
  if (text.size() > kSampleBytes) text = text.substr(0, text.rfind('\n', kSampleBytes) + 1);
  std::optional<char> best;
  std::size_t most = 0;
  for (const char separator : {'\t', ';', '|', ',', kGap, ' '}) {
    try {
      const Reading reading("", text, separator);
      // Typed lines take the most forms, but lose a table's other columns.
      const std::size_t merit = reading.numbers * (separator == ' ' ? 4 : 5);
      if (merit > most) best = separator;
      most = std::max(most, merit);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // Its quotes do not pair up when it is cut in this way.
    }
  }
  return best;
}

}  // namespace

std::vector<PairTable> read_pairs(const std::string& name, std::string_view text,
                                  std::vector<UnreadLine>& unread) {
  const std::optional<char> separator = find_pairs_separator(text);
  if (!separator) return {};
  Reading reading(name, text, *separator);
  std::ranges::move(reading.unread, std::back_inserter(unread));
  return std::move(reading.tables);
}

}  // namespace ringway::explain
