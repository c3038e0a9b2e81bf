// The result of a channel search: rings, trees or NVLS heads inside one node. `Channels`
// corresponds to NCCL's ncclTopoGraph.
#pragma once

#include <vector>

#include "topology/paths.hpp"

namespace ringway::channels {

using topology::Bandwidth;
using topology::kNone;
using topology::PathType;

/// The values are those of NCCL's graph files. Inside a node, every tree is a chain. The kinds of
/// tree differ in which GPU sends to the network.
enum class ChannelPattern {
  balanced_tree = 1,  ///< The first two GPUs each send half.
  split_tree = 2,     ///< The second GPU sends. Only old files have this pattern.
  tree = 3,           ///< The first GPU sends, to the net by which the channel entered.
  ring = 4,
  nvls = 5,
};

/// Says whether a channel may leave on another rail than it entered on. The values are those of
/// NCCL's graph files.
enum class CrossNic { no = 0, freely = 1, in_pairs = 2 };

/// "Intra" refers to paths between GPUs, and "inter" to paths between a GPU and a net.
struct ChannelSettings {
  ChannelPattern pattern = ChannelPattern::ring;
  Bandwidth intra = 0;
  Bandwidth inter = 0;
  PathType intra_type = PathType::loc;  ///< No path may have a worse type.
  PathType inter_type = PathType::pix;
  CrossNic cross_nic = CrossNic::no;
  bool same_channels = false;  ///< All channels visit the GPUs in the same order.
};

/// GPUs and nets are indices into the graph's lists. For NVLS, `gpus` holds only the head.
struct Channel {
  std::vector<int> gpus{};
  int entry = kNone;
  int exit = kNone;
};

struct Channels {
  ChannelSettings settings{};
  std::vector<Channel> list{};
  int hops = 0;
  bool is_fallback = false;  ///< The search found nothing, so this is NCCL's fallback channel.

  [[nodiscard]] int count() const { return static_cast<int>(list.size()); }
  [[nodiscard]] Bandwidth total() const { return static_cast<float>(count()) * settings.intra; }
};

struct NodeChannels {
  Channels ring;
  Channels tree;
  Channels nvls;
};

}  // namespace ringway::channels
