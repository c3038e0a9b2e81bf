// The entry point of this folder. A machine is loaded in these steps:
//
//   1. A reader (readers.hpp) or the catalogue (catalog.hpp) gives an inventory.
//   2. completion.hpp fills in what is missing, and job_setup.hpp applies the job's choices.
//   3. graph.hpp builds NCCL's graph, and system.hpp finds the paths through it.
//   4. anomalies.hpp looks for faulty hardware.
//
// src/channels/README.md maps these steps to the functions of NCCL that they follow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/anomalies.hpp"
#include "topology/completion.hpp"
#include "topology/system.hpp"

namespace ringway::topology {

inline constexpr std::size_t kMaxFileBytes = 16 * kMiB;

struct MachineRequest {
  /// This is a file, "-" or a built-in name. Without a source, the local machine is read.
  std::optional<std::string> source{};
  Hints hints{};
  std::optional<std::vector<int>> gpus{};  ///< Only these device numbers are in the job.
  bool merges_ports = true;
  JobShape job{};
};

struct Machine {
  std::string name;
  System whole;    ///< This has every GPU of the job.
  System trimmed;  ///< This has the GPUs that the lowest rank reaches without the network.
  std::vector<std::string> assumptions;
  std::vector<Anomaly> anomalies;  ///< Their node indices are valid in both systems.
};

/// Every error message starts with the name of the source.
Machine load_machine(const MachineRequest& request);
/// Does the same for an inventory that is already read. The request's source is only the name.
Machine make_machine(Inventory inventory, const MachineRequest& request);

}  // namespace ringway::topology
