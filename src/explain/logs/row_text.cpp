#include "explain/logs/row_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>

#include <fmt/core.h>

#include "base/names.hpp"
#include "explain/scan.hpp"
#include "tables/number_text.hpp"

namespace ringway::explain {
namespace {

constexpr double kLargestNumber = 1e18;

/// rccl-tests marks a large error with a star.
std::optional<double> number_in(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

bool is_cell(const std::string& word) { return number_in(word) || same_word(word, "N/A"); }

std::optional<std::size_t> count_in(const std::string& word) {
  const double value = number_in(word).value_or(-1);
  if (!is_within(value, 0, kLargestNumber) || value != std::floor(value)) return std::nullopt;
  return static_cast<std::size_t>(value);
}

bool is_op(const std::string& word) {
  static constexpr std::array kOps{"sum",    "prod", "min", "max", "avg",
                                   "mulsum", "none", "and", "or",  "xor"};
  return std::ranges::any_of(kOps, [&](const char* op) { return same_word(op, word); });
}

/// To the digits that are printed, which for a large figure are two or one.
bool agree(double printed, double bytes, double seconds) {
  const double rate = bytes / seconds / 1e9;
  const double of_time = seconds >= 10 ? 0.05 : 0.01;
  const double share = printed >= 1e5 ? 0.5 : of_time;
  return std::abs(printed - rate) <= 0.011 + (rate * (share + (0.06e-6 / seconds)));
}

/// The time, the two bandwidths and the check. A size and a time fix a bandwidth, which shows
/// whether the cells were taken rightly.
std::optional<Row::Half> half_of(std::span<const std::string> cells, std::size_t bytes,
                                 bool has_cpu_times) {
  std::array<double, 3> figures{};
  for (std::size_t index = 0; index < figures.size(); ++index) {
    figures.at(index) = number_in(cells[index]).value_or(-1);
    if (!is_within(figures.at(index), 0, kLargestNumber)) return std::nullopt;
  }
  const auto [time, algbw, busbw] = figures;
  Row::Half half{time * 1e-6, algbw, busbw, cells.size() > 3 ? number_in(cells[3]) : std::nullopt};
  const auto size = static_cast<double>(bytes);
  if (busbw > (2.1 * algbw) + 0.021) return std::nullopt;
  if (has_cpu_times && algbw > 0) half.seconds = size / algbw / 1e9;
  if (bytes == 0 || has_cpu_times) return half;
  // The first releases printed milliseconds, and left a rank's own share out of both bandwidths.
  for (const double seconds : {half.seconds, time * 1e-3}) {
    const bool leaves_a_share_out = algbw == busbw && seconds > 0 &&
                                    algbw * seconds * 1e9 > 0.49 * size &&
                                    algbw * seconds * 1e9 < size;
    if (seconds > 0 && (agree(algbw, size, seconds) || leaves_a_share_out)) {
      half.seconds = seconds;
      return half;
    }
  }
  return std::nullopt;
}

struct Layout {
  std::size_t roots;  ///< 1 if the root's column comes first, else 0.
  std::size_t halves;
  std::size_t width;
};

/// Fills in the row if its cells make sense in this layout.
bool take_cells(Row& row, std::span<const std::string> cells, Layout layout, bool has_cpu_times) {
  const std::size_t needed = layout.roots + (layout.halves * layout.width);
  if (cells.size() < needed || (layout.halves == 1 && cells.size() > needed)) return false;
  const double root = layout.roots == 0 ? 0 : number_in(cells[0]).value_or(-2);
  if (!is_within(root, -1, kMaxRanks) || root != std::floor(root)) return false;
  const auto half = [&](std::size_t index) {
    return half_of(cells.subspan(layout.roots + (index * layout.width), layout.width), row.bytes,
                   has_cpu_times);
  };
  const std::optional<Row::Half> first = half(0);
  row.in_place = layout.halves == 2 ? half(1) : std::nullopt;
  if (!first || (layout.halves == 2 && !row.in_place)) return false;
  row.first = *first;
  if (layout.roots > 0) row.root = static_cast<int>(root);
  return true;
}

}  // namespace

Words words_of(std::string_view line) {
  std::string plain(line);
  constexpr std::string_view kMinus = "\u2212";
  for (std::size_t at = 0; (at = plain.find(kMinus, at)) != std::string::npos;)
    plain.replace(at, kMinus.size(), "  -");
  constexpr std::string_view kBlanks = " \t\r;|\"`\xC2\xA0";
  if (!has(plain, ",")) return split(plain, kBlanks);

  // nccl-tests prints two decimals at most, so a mark before three digits sets off thousands.
  const bool has_semicolons = std::ranges::count(plain, ';') > 2;
  Words words;
  for (const std::string& word : split(plain, has_semicolons ? ";\r\"" : kBlanks)) {
    const std::optional<double> number =
        has_semicolons ? tables::parse_number(word, ',') : tables::parse_number(word, '.');
    const std::optional<double> other = number ? number : tables::parse_number(word, ',');
    const Words parts =
        other ? Words{fmt::format("{}", *other)} : split(word, fmt::format(",{}", kBlanks));
    words.insert(words.end(), parts.begin(), parts.end());
  }
  return words;
}

std::size_t element_bytes(std::string_view type) {
  // clang-format off
  static constexpr auto kTypes = std::to_array<Named<std::size_t>>({
      {"int8", 1}, {"uint8", 1}, {"char", 1}, {"f8e4m3", 1}, {"f8e5m2", 1}, {"fp8e4m3", 1},
      {"fp8e5m2", 1}, {"fp8_e4m3", 1}, {"fp8_e5m2", 1},
      {"half", 2}, {"float16", 2}, {"bfloat16", 2}, {"bf16", 2}, {"fp16", 2},
      {"int", 4}, {"int32", 4}, {"uint32", 4}, {"float", 4}, {"float32", 4}, {"fp32", 4},
      {"int64", 8}, {"uint64", 8}, {"double", 8}, {"float64", 8}});
  // clang-format on
  const auto* const found =
      std::ranges::find_if(kTypes, [&](const auto& entry) { return same_word(entry.name, type); });
  return found == kTypes.end() ? 0 : found->value;
}

std::optional<RowText> begin_row(const Words& words) {
  for (std::size_t type = 2; type < words.size(); ++type) {
    const std::optional<std::size_t> bytes = count_in(words[type - 2]);
    const std::optional<std::size_t> count = bytes ? count_in(words[type - 1]) : std::nullopt;
    if (!bytes || !count || element_bytes(words[type]) == 0) continue;
    RowText made{{.bytes = *bytes, .count = *count, .type = lower_case(words[type])}, {}, {}};
    auto rest = std::span{words}.subspan(type + 1);
    if (!rest.empty() && is_op(rest.front())) {
      made.row.op = lower_case(rest.front());
      rest = rest.subspan(1);
    }
    made.cells.assign(rest.begin(), std::ranges::find_if_not(rest, is_cell));
    return made;
  }
  return std::nullopt;
}

std::string RowText::finish(bool has_cpu_times) {
  if (cells.size() < 3) return "it ends before its figures";
  // A half has four cells, or eight with -I, or three if the check was cut away.
  for (const std::size_t halves : {2, 1}) {
    for (const std::size_t width : {8, 4, 3}) {
      for (const std::size_t roots : {cells.size() % 2, 1 - (cells.size() % 2)}) {
        if (take_cells(row, cells, {roots, halves, width}, has_cpu_times)) return "";
      }
    }
  }
  return "its size, times and bandwidths do not fit together";
}

std::optional<Row> row_by_header(const Words& header, const Words& words) {
  if (header.empty() || words.size() < header.size()) return std::nullopt;
  const auto cells = std::span{words}.last(header.size());
  const auto cell = [&](std::string_view name) {
    // Of "time" and "time2", or "time(us)" twice, the first half's.
    auto found = std::ranges::find(header, name);
    if (found == header.end())
      found = std::ranges::find_if(header,
                                   [&](const std::string& word) { return word.starts_with(name); });
    return found == header.end() ? "" : cells[found - header.begin()];
  };
  const std::optional<std::size_t> bytes = count_in(cell("size"));
  const std::optional<double> time = number_in(cell("time"));
  const std::optional<double> algbw = number_in(cell("algbw"));
  if (!bytes || (!time && !algbw)) return std::nullopt;
  const double both = static_cast<double>(*bytes) / 1e3;
  const Words figures{time ? cell("time") : fmt::format("{}", both / std::max(*algbw, 0.005)),
                      algbw ? cell("algbw") : fmt::format("{:.2f}", both / *time), cell("busbw")};
  std::optional<Row::Half> half = half_of(figures, *bytes, false);
  if (!half) return std::nullopt;
  if (!algbw) half->algbw_error = half->algbw * 0.5e-6 / half->seconds;
  Row row{.bytes = *bytes,
          .count = count_in(cell("count")).value_or(0),
          .type = lower_case(printable(cell("type"))),
          .op = is_op(cell("redop")) ? lower_case(cell("redop")) : "",
          .first = *half};
  if (const auto root = count_in(cell("root")); root && *root < kMaxRanks)
    row.root = static_cast<int>(*root);
  return row;
}

std::span<const std::string> last_cells(const Words& words) {
  const auto last_word = std::ranges::find_if_not(words | std::views::reverse, is_cell);
  return std::span{words}.last(last_word - words.rbegin());
}

bool resembles_row(const Words& words) {
  const auto numbers = std::ranges::count_if(words, is_cell);
  return numbers >= 3 && 2 * numbers >= std::ssize(words);
}

}  // namespace ringway::explain
