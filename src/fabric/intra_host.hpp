// The inside of a host with GPUs, reduced to what a simulation needs.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace ringway::fabric {

inline constexpr int kNone = -1;

/// For each byte of a flow the link carries `share` bytes.
struct LinkUse {
  int link;
  double fraction = 1;
};
using LinkUses = std::vector<LinkUse>;

struct IntraHostLink {
  std::string from;
  std::string to;
  double capacity;
  bool joins_gpus = false;
};

/// Its nets are only those that NCCL would use. Their ports are the fabric's links, not these.
struct IntraHost {
  struct Gpu {
    std::vector<LinkUses> to_gpu{}, to_net{}, from_net{};
    LinkUses to_nvswitch{}, from_nvswitch{};
    int own_net = kNone;
  };
  /// The first GPU uses the net `entry`, and the others `exit`.
  struct Channel {
    std::vector<int> gpus;
    int entry = kNone;
    int exit = kNone;
    bool operator==(const Channel&) const = default;
  };

  std::vector<IntraHostLink> links{};
  std::vector<Gpu> gpus{};
  int nets = 0;
  std::vector<Channel> rings{}, trees{};
  std::vector<Channel> heads{};     ///< Of NVLS: one GPU each.
  bool alternates_rings = false;    ///< Every other host swaps its rings in pairs.
  bool has_balanced_trees = false;  ///< The second GPU serves one of the host's two children.
};

struct IntraHostRequest {
  std::string source;  ///< A file, or a built-in machine.
  std::string gpu;     ///< As for --gpu; may be empty.
  int nics;            ///< 0 if unknown.
  Rate nic_rate;
  bool has_other_hosts;
};

using IntraHostLoader = std::function<std::shared_ptr<const IntraHost>(const IntraHostRequest&)>;

}  // namespace ringway::fabric
