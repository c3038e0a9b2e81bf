#include "explain/benchmarks/diagnose.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "base/text_file.hpp"
#include "base/wording.hpp"
#include "explain/benchmarks/improvements.hpp"
#include "explain/benchmarks/suspects.hpp"

namespace ringway::explain::benchmarks {
namespace {

/// With fewer pairs, no majority shows what a normal pair reaches.
constexpr std::size_t kMinDistinctPairs = 3;
/// A simulation that takes this much longer than its steady state needs an explanation.
constexpr double kVisibleOverlap = 1.1;

TableDiagnosis diagnose_table(const Measurement& measurement, const Overrides& overrides,
                              Predictor& predictor) {
  const Assessment assessment = assess(measurement, overrides, predictor);
  std::vector<Suspect> suspects = find_suspects(measurement, assessment);
  std::vector<Suspect> improvements = find_improvements(measurement, assessment, overrides);
  TableSummary summary =
      summarise(measurement, assessment, !suspects.empty() || !improvements.empty());
  return {{assessment.verdict, std::move(summary.headline), std::move(suspects)},
          measurement,
          assessment.expected,
          assessment.guess.is_network_assumed,
          std::move(improvements),
          std::move(summary.facts),
          std::move(summary.inferred),
          std::move(summary.needs)};
}

std::vector<std::size_t> rank_tables(const std::vector<TableDiagnosis>& tables) {
  std::vector<std::size_t> order(tables.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) {
    const TableDiagnosis& table = tables[index];
    return std::tuple(table.measurement.has_wrong_values(), table.verdict,
                      table.verdict == Verdict::slow ? -table.expected.value().fraction
                                                     : table.measurement.job.ranks);
  });
  return order;
}

/// Returns the worst verdict, a count of the verdicts, and the suspects of the worst table.
Finding overall_finding(const std::vector<TableDiagnosis>& tables, const Finding& worst_table) {
  if (tables.size() == 1) return worst_table;
  Finding overall{std::ranges::max_element(tables, {}, &Finding::verdict)->verdict, "",
                  worst_table.suspects};
  std::vector<std::string> counts;
  for (const Verdict verdict : {Verdict::slow, Verdict::unknown, Verdict::healthy}) {
    const auto count = std::ranges::count(tables, verdict, &Finding::verdict);
    if (count > 0)
      counts.push_back(
          fmt::format("{} {} {}", count, count == 1 ? "is" : "are", verdict_name(verdict)));
  }
  overall.headline =
      counts.size() == 1
          ? fmt::format("All {} tables are {}.", tables.size(), verdict_name(overall.verdict))
          : fmt::format("Of {} tables, {}.", tables.size(), fmt::join(counts, ", "));
  return overall;
}

LinkLoads simulate_link_loads(const Measurement& measurement, const Expectation& expected,
                              Predictor& predictor) {
  const std::shared_ptr<const Simulation> simulation =
      predictor.full_simulation(measurement, expected.hardware, expected.chosen().algorithm);
  const bool is_steady = expected.hardware.gpu != nullptr && !simulation->has_background_traffic();
  if (!is_steady) return {simulation, simulation->outcome};
  return {simulation, simulation->steady_outcome(),
          simulation->outcome.seconds > kVisibleOverlap * simulation->steady_seconds()};
}

}  // namespace

Diagnosis diagnose(const Input& input, const Overrides& overrides) {
  Diagnosis diagnosis;
  Predictor predictor(overrides);
  std::vector<std::vector<Measurement>> by_log;
  for (const Log& log : input.logs) {
    std::vector<Measurement>& measurements = by_log.emplace_back();
    with_error_context(log.input, [&] {
      for (const Table& table : log.tables) {
        measurements.push_back(make_measurement(log, table, overrides));
        diagnosis.tables.push_back(diagnose_table(measurements.back(), overrides, predictor));
        diagnosis.has_failures |= measurements.back().has_wrong_values();
      }
    });
    if (log.errors.empty()) continue;
    std::string note =
        fmt::format("{} also reports an error: {}", log.input, log.errors.front().text);
    if (const auto failure = failure_suspect(log.errors, log.runs.back().info))
      note += fmt::format(" -- {}. {} {}", failure->title, failure->confirm, failure->change);
    diagnosis.notes.push_back(std::move(note));
  }
  if (by_log.size() == 2) diagnosis.comparisons = compare(by_log[0], by_log[1]);

  diagnosis.worst_first = rank_tables(diagnosis.tables);
  if (!diagnosis.tables.empty())
    diagnosis.overall =
        overall_finding(diagnosis.tables, diagnosis.tables[diagnosis.worst_first.front()]);
  for (const std::size_t index :
       diagnosis.worst_first | std::views::take(overrides.tables_with_link_loads)) {
    TableDiagnosis& table = diagnosis.tables[index];
    if (table.expected)
      table.link_loads = simulate_link_loads(table.measurement, *table.expected, predictor);
  }

  diagnosis.logs = diagnose_debug_logs(input.logs_without_tables);
  diagnosis.has_results = !diagnosis.tables.empty();
  for (const LogDiagnosis& log : diagnosis.logs) {
    diagnosis.has_results |= log.verdict == Verdict::failed ||
                             (log.errors.empty() && (log.info.lines > 0 || log.has_heading));
    diagnosis.has_failures |= !log.errors.empty() || (log.has_heading && diagnosis.tables.empty());
  }
  return diagnosis;
}

pairs::Input pair_tables_in(const Diagnosis& diagnosis) {
  std::map<std::string, pairs::PairTable> by_test;
  for (const TableDiagnosis& table : diagnosis.tables) {
    const JobConfig& job = table.measurement.job;
    if (job.hosts != 2 || job.host_names.size() != 2 || table.measurement.points.empty()) continue;
    const Point& largest = table.measurement.largest();
    const std::string test =
        fmt::format("{} of {} on {} ranks", job.name, format_bytes(largest.bytes), job.ranks);
    by_test.try_emplace(test, pairs::PairTable{"the logs", test, {}})
        .first->second.results.push_back({job.host_names[0], job.host_names[1], largest.busbw});
  }
  pairs::Input tables;
  for (auto& [test, table] : by_test) {
    std::set<std::pair<std::string, std::string>> distinct;
    for (const auto& result : table.results)
      distinct.insert(std::minmax(result.left, result.right));
    if (distinct.size() >= kMinDistinctPairs) tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace ringway::explain::benchmarks
