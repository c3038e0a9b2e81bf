// The flags that describe a machine, shared by `ringway topo` and `ringway channels`.
#pragma once

#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "topology/machine.hpp"

namespace ringway::cli {

struct MachineFlags {
  std::optional<std::string> source, gpu, network, gpus;
  bool multi_node = false;
  bool no_merge = false;
  bool no_intra_net = false;

  /// The parser keeps pointers to the fields, so the object must not move afterwards.
  void add_to(CLI::App& parser);
  [[nodiscard]] topology::Machine load() const;
};

}  // namespace ringway::cli
