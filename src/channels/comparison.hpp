// Decides which of two sets of channels NCCL 2.32.3 keeps.
#pragma once

#include "channels/channels.hpp"

namespace ringway::channels {

struct Score {
  int count;
  int hops;
  ChannelSettings settings;
};

struct ComparisonLimits {
  int min_channels = 1;
  int gpus = 0;
  int nets = 0;  ///< This counts ports after merging, even in a job on one node.
};

/// Returns true if `candidate` is better than `reference`. The larger total wins, and then the
/// lower hop count. But an odd count does not win a tie against an even count while it has fewer
/// channels than there are nets. Follows NCCL's ncclTopoCompareGraphs.
bool replaces(const Score& candidate, const Score& reference, const ComparisonLimits& limits);

}  // namespace ringway::channels
