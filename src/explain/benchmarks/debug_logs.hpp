// Diagnoses the logs that have no table, but only NCCL's debug output or an error message.
#pragma once

#include <string>
#include <vector>

#include "explain/benchmarks/summary.hpp"

namespace ringway::explain::benchmarks {

/// The verdict is always unknown, because nothing was measured.
struct LogDiagnosis : Finding {
  std::vector<std::string> inputs{};
  NcclInfo info{};
  std::vector<std::string> errors{};  ///< These lines come from the first of the inputs.
  std::vector<Fact> facts{};
};

/// Logs that say the same, as the ranks of one job do, get one diagnosis together.
std::vector<LogDiagnosis> diagnose_debug_logs(const std::vector<Log>& logs);

}  // namespace ringway::explain::benchmarks
