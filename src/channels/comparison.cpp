#include "channels/comparison.hpp"

namespace ringway::channels {

bool replaces(const Score& candidate, const Score& reference, const ComparisonLimits& limits) {
  const ChannelSettings& offered = candidate.settings;
  const ChannelSettings& held = reference.settings;
  const auto times = [](int count, Bandwidth speed) { return static_cast<float>(count) * speed; };
  if (candidate.count < limits.min_channels) return false;
  if (offered.pattern == ChannelPattern::nvls) {
    return (candidate.count > reference.count && candidate.count <= limits.gpus) ||
           times(candidate.count, offered.inter) > times(reference.count, held.inter);
  }

  const Bandwidth gain = times(candidate.count, offered.intra) - times(reference.count, held.intra);
  if (gain != 0) return gain > 0;

  const bool is_odd_against_even = candidate.count % 2 == 1 && reference.count % 2 == 0;
  if (is_odd_against_even && candidate.count < limits.nets) return false;
  return offered.pattern == held.pattern && offered.cross_nic == held.cross_nic &&
         candidate.hops < reference.hops;
}

}  // namespace ringway::channels
