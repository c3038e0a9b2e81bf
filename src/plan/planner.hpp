// Chooses a way and an order of hosts by simulating them.
#pragma once

#include <vector>

#include "plan/job.hpp"

namespace ringway::plan {

/// Less than this is within what the model gets wrong, and no reason to change anything.
inline constexpr double kMinGain = 1.01;

struct Plan {
  struct Attempt {
    Algorithm algorithm;
    double seconds;  ///< In the best order that was found for it.
  };

  Result given;
  Result best;
  HostOrder order;  ///< The best. A root stays first.
  std::vector<Attempt> attempts{};
};

/// Keeps the job's way unless that is automatic. Beyond the few orders that suit most fabrics, it
/// searches until it has done `effort` of the simulator's work. The result is the same on every
/// machine.
Plan make_plan(simulate::Network& network, const Job& job,
               const simulate::SimulationOptions& options, std::size_t effort);

}  // namespace ringway::plan
