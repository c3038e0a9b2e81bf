// Renders the diagnosis of benchmark logs: their tables, the comparison of two logs, and the logs
// that have no table. The text is in log_report.cpp, the JSON in log_json.cpp and the HTML in
// log_page.cpp.
#pragma once

#include <string>
#include <vector>

#include "explain/benchmarks/diagnose.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"
#include "report/text/table.hpp"

namespace ringway::report {

/// A page shows this many tables in full, the worst first. The others get one line each.
inline constexpr std::size_t kMaxTablesOnPage = 48;

/// Unless `shows_all` is set, the least likely suspects are shortened so that the text fits a
/// screen.
std::string table_text(const explain::benchmarks::TableDiagnosis& table, bool shows_all);
/// Returns the overall verdict and one line per table, or "" if there are fewer than two tables.
std::string table_list_text(const explain::benchmarks::Diagnosis& diagnosis, bool shows_all);
std::string comparisons_text(const std::vector<explain::benchmarks::Comparison>& comparisons);
std::string debug_log_text(const explain::benchmarks::LogDiagnosis& log);

Json tables_json(const std::vector<explain::benchmarks::TableDiagnosis>& tables);
Json comparisons_json(const std::vector<explain::benchmarks::Comparison>& comparisons);
Json debug_logs_json(const std::vector<explain::benchmarks::LogDiagnosis>& logs);

void draw_tables(html::Page& page, const explain::benchmarks::Diagnosis& diagnosis);
void draw_comparisons(html::Page& page,
                      const std::vector<explain::benchmarks::Comparison>& comparisons);
void draw_debug_logs(html::Page& page, const std::vector<explain::benchmarks::LogDiagnosis>& logs);

// The text and the page both use the following.

/// Returns the `count` worst tables, in the order of the input.
std::vector<const explain::benchmarks::TableDiagnosis*> worst_tables(
    const explain::benchmarks::Diagnosis& diagnosis, std::size_t count);
/// Returns a header and one row for each of the `count` worst tables.
Rows table_list(const explain::benchmarks::Diagnosis& diagnosis, std::size_t count);
inline constexpr std::string_view kTableListAlignments = "<<>>>><";

}  // namespace ringway::report
