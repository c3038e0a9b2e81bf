#pragma once

#include <string>

#include "plan/bound.hpp"
#include "plan/curve.hpp"
#include "plan/planner.hpp"

namespace ringway::report {

enum class HostFile { slurm, open_mpi };

struct PlanReport {
  const simulate::Network* network;
  plan::Job job;
  plan::Plan plan;
  plan::Bound bound;

  /// Whether the plan changes the order or the way.
  [[nodiscard]] bool has_gain() const;

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string html(const std::vector<plan::Timing>& given,
                                 const std::vector<plan::Timing>& planned) const;
  [[nodiscard]] std::string host_file(HostFile kind) const;
};

}  // namespace ringway::report
