// The flags with which commands say which collective runs on which cluster.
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

  /// The flags must stay where they are.
  void add_to(CLI::App& parser);
  /// Refuses a path that cannot be written, or that describes the cluster.
  void check_output(const std::string& path) const;
  /// Also refuses the host file of --order, which only another host file may replace.
  void check_page(const std::string& path) const;
  [[nodiscard]] plan::Job job(const fabric::Cluster& loaded) const;
  [[nodiscard]] simulate::SimulationOptions options() const;
};

}  // namespace ringway::cli
