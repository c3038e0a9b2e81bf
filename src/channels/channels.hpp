// A set of rings, trees or NVLS heads inside one node, as NCCL describes it.
#pragma once

#include <vector>

#include "topology/paths.hpp"

namespace ringway::channels {

using topology::Bandwidth;
using topology::kNone;
using topology::PathType;

/// Numbered as in graph files. A tree is a chain inside the node; they differ in who sends to the
/// net.
enum class Pattern {
  balanced_tree = 1,  ///< The first two GPUs, half each.
  split_tree = 2,     ///< The second. Only old files have it.
  tree = 3,           ///< The first, to the net that it entered by.
  ring = 4,
  nvls = 5,
};

/// Whether a channel may leave by another rail than it entered. Numbered as in graph files.
enum class CrossNic { no = 0, freely = 1, in_pairs = 2 };

/// Intra is between GPUs, and inter is to or from a net.
struct Settings {
  Pattern pattern = Pattern::ring;
  Bandwidth intra = 0;
  Bandwidth inter = 0;
  PathType intra_type = PathType::loc;  ///< The worst that is allowed.
  PathType inter_type = PathType::pix;
  CrossNic cross_nic = CrossNic::no;
  bool same_channels = false;  ///< All take the GPUs in one order.
};

/// By their indices in the graph. Of NVLS, `gpus` has the head alone.
struct Channel {
  std::vector<int> gpus{};
  int entry = kNone;
  int exit = kNone;
};

struct Channels {
  Settings settings{};
  std::vector<Channel> list{};
  int hops = 0;
  bool is_fallback = false;  ///< The search found nothing, and this is NCCL's last resort.

  [[nodiscard]] int count() const { return static_cast<int>(list.size()); }
  [[nodiscard]] Bandwidth total() const { return static_cast<float>(count()) * settings.intra; }
};

struct NodeChannels {
  Channels ring;
  Channels tree;
  Channels nvls;
};

}  // namespace ringway::channels
