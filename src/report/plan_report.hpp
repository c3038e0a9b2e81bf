#pragma once

#include <string>

#include "plan/bound.hpp"
#include "plan/planner.hpp"

namespace ringway {

enum class HostFile { slurm, open_mpi };

struct PlanReport {
  const simulate::Network* network;
  plan::Job job;
  plan::Plan plan;
  plan::Bound bound;

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string host_file(HostFile kind) const;
};

}  // namespace ringway
