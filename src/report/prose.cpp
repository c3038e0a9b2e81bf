#include "report/prose.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"

namespace ringway::report {

std::string wrapped(std::string_view text, std::string_view lead) {
  constexpr std::size_t kColumns = 100;
  std::string lines(lead);
  std::size_t column = lead.size();
  for (const std::string& word : split(text, " ")) {
    if (column > lead.size()) {
      const bool fits = column + 1 + word.size() <= kColumns;
      lines.append(fits ? " " : "\n").append(fits ? 0 : lead.size(), ' ');
      column = fits ? column + 1 : lead.size();
    }
    lines += word;
    column += word.size();
  }
  return lines + "\n";
}

std::string section(std::string_view heading, const std::vector<std::string>& items) {
  std::string text = items.empty() ? "" : fmt::format("\n{}\n", heading);
  for (const std::string& item : items) text += wrapped(item, "  - ");
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string columns(const Rows& rows, std::string_view alignments) {
  std::vector<std::size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string padding(widths[at] - row[at].size(), ' ');
      text += (alignments[at] == '<' ? row[at] + padding : padding + row[at]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string format_amount(double bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1023.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", rounded(bytes), kUnits.at(unit));
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

double rounded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace ringway::report
