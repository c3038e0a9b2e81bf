// Diagnoses the logs that have no table, but only NCCL's debug output or an error message.
#pragma once

#include <string>
#include <vector>

#include "explain/benchmarks/summary.hpp"

namespace ringway::explain::benchmarks {

/// The verdict is `failed` if an error ended the run. Otherwise it is unknown, because nothing was
/// measured.
struct LogDiagnosis : Finding {
  std::vector<std::string> inputs{};
  NcclInfo info{};
  std::vector<ErrorLine> errors{};  ///< These lines come from the first of the inputs.
  bool has_heading = false;         ///< A benchmark began, but printed no row.
  bool knows_cause = false;         ///< The first suspect is the cause of the failure.
  std::vector<Fact> facts{};

  /// Returns true if the run's error does not merely follow from another rank's.
  [[nodiscard]] bool shows_own_failure() const {
    return !errors.empty() && errors.front().kind < ErrorLine::Kind::consequence;
  }
};

/// Logs that say the same, as the ranks of one job do, get one diagnosis together. The one with
/// the most telling error comes first.
std::vector<LogDiagnosis> diagnose_debug_logs(const std::vector<Log>& logs);

}  // namespace ringway::explain::benchmarks
