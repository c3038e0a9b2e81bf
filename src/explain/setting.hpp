// What a table measured, and where: from the flags, the log, and the arithmetic of its rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/logs/log.hpp"
#include "explain/overrides.hpp"

namespace ringway::explain {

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

Setting infer_setting(const Table& table, const Run& run, const Overrides& given);

}  // namespace ringway::explain
