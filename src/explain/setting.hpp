// What a table measured, and where: from the flags, the log, and the arithmetic of its rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/constants.hpp"
#include "explain/logs/log.hpp"
#include "fabric/cluster.hpp"
#include "topology/completion.hpp"

namespace ringway::explain {

/// What the user says. It overrules a log, except for the count of ranks.
struct Given {
  topology::Hints hints{};
  std::optional<int> hosts{}, gpus_per_host{}, domain_hosts{};
  std::optional<std::string> collective{}, topology{};
  const fabric::Cluster* cluster = nullptr;
  Efficiencies efficiencies{};
};

struct Setting {
  std::string name{};                      ///< Of the collective; empty if unknown.
  std::optional<Collective> collective{};  ///< `send` stands for sendrecv.
  std::optional<Collective> or_else{};     ///< Another that gives the same columns.
  int ranks = 0;                           ///< Of one group. Each count is 0 if unknown.
  int hosts = 0;
  int gpus_per_host = 0;
  int busy_gpus_per_host = 0;  ///< With those of the other groups.
  int domain_hosts = 1;        ///< That NVLink joins.
  bool is_placement_guessed = false;
  std::vector<std::string> host_names{};  ///< In rank order; may be only some.
  const topology::GpuModel* gpu = nullptr;
  std::optional<topology::HostNetwork> network{};  ///< If the flags or the log say it.
  std::vector<std::string> inferred{};             ///< Each with its reason.
};

/// Empty for a name that is none, such as "hypercube".
std::optional<Collective> collective_named(std::string_view name);
std::string_view collective_name(Collective collective);

Setting infer_setting(const Table& table, const Run& run, const Given& given);

}  // namespace ringway::explain
