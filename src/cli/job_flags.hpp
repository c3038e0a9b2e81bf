// The flags of `simulate` and `plan` that say which collective runs on which hosts.
#pragma once

#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "cli/cluster_flags.hpp"
#include "plan/job.hpp"

namespace ringway::cli {

struct JobFlags {
  using Text = std::optional<std::string>;

  ClusterFlags cluster;
  std::string collective;
  Text size, algorithm, order, groups, channels, chunk, type;
  bool is_exact = false;

  /// The parser keeps pointers to the fields, so this object must not move afterwards.
  void add_to(CLI::App& parser);
  /// Throws if the path cannot be written, or is one of the files that describe the cluster.
  void check_output(const std::string& path) const;
  /// Does what `check_output` does, and also throws for the host file of --order. Only another host
  /// file may replace that file.
  void check_page(const std::string& path) const;
  [[nodiscard]] plan::Job job(const fabric::Cluster& loaded) const;
  [[nodiscard]] simulate::SimulationOptions options() const;
};

}  // namespace ringway::cli
