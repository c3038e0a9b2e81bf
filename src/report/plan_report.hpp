// Renders the answer of `ringway plan`, and its host file.
#pragma once

#include <string>

#include "plan/curve.hpp"
#include "plan/planner.hpp"

namespace ringway::report {

enum class HostFile { slurm, open_mpi };

struct PlanReport {
  const simulate::Network* network;
  plan::Job job;
  plan::Plan plan;

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
  /// The curves are those of the given job and of the plan. `planned` is empty if the plan changes
  /// nothing.
  [[nodiscard]] std::string html(const std::vector<plan::Timing>& given,
                                 const std::vector<plan::Timing>& planned) const;
  [[nodiscard]] std::string host_file(HostFile kind) const;
};

}  // namespace ringway::report
