// Which of two sets of channels NCCL 2.32.3 keeps.
#pragma once

#include "channels/channels.hpp"

namespace ringway::channels {

struct Score {
  int count;
  int hops;
  Settings settings;
};

struct Contest {
  int least_count = 1;
  int gpus = 0;
  int nets = 0;  ///< Ports, after merging. They count within a single node too.
};

bool replaces(const Score& candidate, const Score& reference, const Contest& contest);

}  // namespace ringway::channels
