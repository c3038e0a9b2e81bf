// The topology inside a host with GPUs, reduced to what a simulation needs. src/channels derives it
// from a machine's description.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace ringway::fabric {

inline constexpr int kNone = -1;

/// For each byte of a flow, the link carries `fraction` bytes.
struct LinkUse {
  int link;
  double fraction = 1;
};
using LinkUses = std::vector<LinkUse>;

/// One direction of a link between two devices of a host.
struct IntraHostLink {
  std::string from;
  std::string to;
  double capacity;          ///< The unit is payload bytes per second.
  bool joins_gpus = false;  ///< The link is NVLink or xGMI.
};

/// A *net* is a network device, as in NCCL. Only the nets that NCCL would use are counted. The
/// ports of the nets are links of the fabric, so `links` does not have them.
struct IntraHost {
  /// Holds the routes of one GPU. The lists are indexed by the other GPU or by the net.
  struct Gpu {
    std::vector<LinkUses> to_gpu{}, to_net{}, from_net{};
    LinkUses to_nvswitch{}, from_nvswitch{};
    int own_net = kNone;  ///< The GPU prefers this net.
  };
  /// The first GPU of a channel uses the net `entry`, and the other GPUs use the net `exit`.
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
  std::vector<Channel> heads{};   ///< These are the NVLS channels, each with one GPU.
  bool alternates_rings = false;  ///< Every second host swaps its rings in pairs.
  /// In a tree, the second GPU of a channel serves one of the host's two children.
  bool has_balanced_trees = false;
};

struct IntraHostRequest {
  std::string source;  ///< This names a file or a built-in machine.
  std::string gpu;     ///< This is a GPU model as --gpu takes it, or empty.
  int nics;            ///< The number is 0 if it is unknown.
  Rate nic_rate;
  bool has_other_hosts;
};

/// Reading a topology is the work of higher layers, so the caller passes this function in.
using IntraHostLoader = std::function<std::shared_ptr<const IntraHost>(const IntraHostRequest&)>;

}  // namespace ringway::fabric
