// HTML blocks that both pages and figures use.
#pragma once

#include <string_view>

#include "report/html/markup.hpp"
#include "report/text/table.hpp"

namespace ringway::report::html {

/// Returns an HTML table, or nothing if there is only a header. The first row is the header, and
/// `alignments` has a '<' (left) or a '>' (right) for each column.
inline Markup table_of(const Rows& rows, std::string_view alignments) {
  if (rows.size() < 2) return {};
  Markup lines;
  for (const auto& row : rows) {
    Markup cells;
    for (std::size_t column = 0; column < alignments.size(); ++column) {
      cells += markup("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                      alignments[column] == '>' ? " class=n" : "",
                      column < row.size() ? row[column] : "");
    }
    lines += markup("<tr>{}</tr>\n", cells);
  }
  return markup(R"(<div class="scrolls"><table>{}</table></div>)", lines);
}

/// Returns a block that shows only `summary` until the reader clicks on it.
inline Markup collapsed(std::string_view summary, const Markup& content) {
  return markup(R"(<details class="more"><summary>{}</summary>{}</details>)", summary, content);
}

}  // namespace ringway::report::html
