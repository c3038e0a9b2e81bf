// The results of `ringway channels`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "channels/bound.hpp"
#include "channels/graph_xml.hpp"
#include "channels/link_loads.hpp"
#include "topology/machine.hpp"

namespace ringway::report {

struct ChannelsReport {
  const topology::Machine* machine;
  channels::NodeChannels found;  ///< By NCCL's search.
  channels::Bound bound;
  double reachable;  ///< Within the bound, at one of NCCL's speeds.
  bool sought_better = false;
  std::optional<channels::NodeChannels> better{};

  [[nodiscard]] const channels::NodeChannels& chosen() const { return better ? *better : found; }
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
};

/// Of `--check`.
struct FitReport {
  struct Entry {
    channels::GivenChannels given;
    channels::Fit fit;
  };
  const topology::Machine* machine;
  std::vector<Entry> entries;

  [[nodiscard]] bool fits() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
};

}  // namespace ringway::report
