// From a file, a name or this machine to what a job would see of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/completion.hpp"
#include "topology/findings.hpp"
#include "topology/view.hpp"

namespace ringway::topology {

inline constexpr std::size_t kMaxFileBytes = 16 * kMiB;

struct MachineRequest {
  std::optional<std::string>
      source{};  ///< A file, "-" or a built-in name. Without one, this machine.
  Hints hints{};
  std::optional<std::vector<int>> gpus{};  ///< The device numbers of those in the job.
  bool merges_ports = true;
  JobShape job{};
};

struct Machine {
  std::string name;
  View whole;
  View view;  ///< The lowest rank's.
  std::vector<std::string> assumptions;
  std::vector<Finding> findings;  ///< Their nodes are in both views.
};

/// Its errors name the source.
Machine load_machine(const MachineRequest& request);
/// The request's source is only a name here.
Machine make_machine(Inventory inventory, const MachineRequest& request);

}  // namespace ringway::topology
