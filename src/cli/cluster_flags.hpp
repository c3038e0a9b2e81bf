// The flags with which commands say which cluster they mean.
#pragma once

#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "fabric/cluster.hpp"

namespace ringway::cli {

struct ClusterFlags {
  std::string source;
  std::optional<std::string> network, uplink, oversubscription, latency, overhead, efficiency,
      topology, gpu;
  bool drops_traffic = false;

  /// The flags must stay where they are.
  void add_to(CLI::App& parser);
  [[nodiscard]] fabric::Cluster load() const;
};

}  // namespace ringway::cli
