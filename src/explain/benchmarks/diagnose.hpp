// Diagnoses benchmark logs. Each table goes through these steps, one file for each:
//
//   job_config, measurement   what was measured, and where
//   hardware                  a guess of the hardware that the log leaves open
//   expectation               a guess of the algorithm, from the curves of `predictor`
//   verdict                   healthy, slow, or the reason for unknown
//   suspects, improvements    what to check and what to change
//   summary                   the sentences
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "explain/benchmarks/comparison.hpp"
#include "explain/benchmarks/debug_logs.hpp"
#include "explain/benchmarks/read.hpp"
#include "explain/benchmarks/summary.hpp"
#include "explain/pairs/table.hpp"

namespace ringway::explain::benchmarks {

/// The load of every link during a healthy run of the largest size.
struct LinkLoads {
  std::shared_ptr<const Simulation> simulation;  ///< A very large job has only some of its hosts.
  simulate::Outcome outcome;                     ///< These loads agree with the expected figure.
  /// NCCL overlaps the phases, so it takes visibly less time than the simulation shows.
  bool overlaps_phases = false;
};

struct TableDiagnosis : Finding {
  Measurement measurement;
  /// It is empty if too little is known of the job or the GPU.
  std::optional<Expectation> expected{};
  bool is_network_assumed = false;
  std::vector<Suspect> improvements{};  ///< These changes would gain, although nothing is broken.
  std::vector<Fact> facts{};
  std::vector<std::string> inferred{};
  std::string needs{};  ///< The flags or the run that would turn `unknown` into a verdict.
  std::optional<LinkLoads> link_loads{};  ///< See `Overrides::tables_with_link_loads`.

  // These functions return a bus bandwidth in GB/s, and need `expected`.
  [[nodiscard]] double expected_busbw(std::size_t bytes) const {
    return measurement.busbw(bytes, expected.value().seconds(bytes));
  }
  [[nodiscard]] double min_healthy_busbw(std::size_t bytes) const {
    return kSlowFraction * expected_busbw(bytes);
  }
};

struct Diagnosis {
  std::vector<TableDiagnosis> tables{};  ///< The tables are in the order of the input.
  /// These indices into `tables` put wrong values first, then the slowest, then the largest jobs.
  std::vector<std::size_t> worst_first{};
  std::optional<Finding> overall{};       ///< It covers all tables, and is set if there are any.
  std::vector<Comparison> comparisons{};  ///< Logs are compared only if there are exactly two.
  std::vector<LogDiagnosis> logs{};       ///< These logs have no table.
  std::vector<std::string> notes{};       ///< These errors appear in logs that do have tables.

  bool has_results =
      false;  ///< There is a table, an error that ended a run, or a log without errors.
  bool has_failures = false;  ///< A result was wrong, or a job failed before its first result.
};

/// The result points into `input`.
Diagnosis diagnose(const Input& input, const Overrides& overrides);

/// Returns the results of the tables with two hosts, for each test that three or more pairs ran.
pairs::Input pair_tables_in(const Diagnosis& diagnosis);

}  // namespace ringway::explain::benchmarks
