#include "plan/choice.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "base/units.hpp"
#include "schedule/hierarchy.hpp"

namespace ringway::plan {
namespace {

// Each threshold is about the number of bytes that a link moves in the time of one more step.
constexpr std::size_t kSharedMemoryStepBytes = 8 * kKiB;
constexpr std::size_t kOversubscribedStepBytes = 32 * kKiB;
constexpr std::size_t kNetworkStepBytes = 64 * kKiB;

// These bound where a leader for each CPU pays. The *sharers* are the ranks on one CPU. Above the
// two sizes, the switches that a leader saves matter less than its members' slots in the cache.
constexpr std::size_t kMaxSharersInOneShot = 4;
constexpr std::size_t kLeadersBytesPerSharer = 128 * kKiB;
constexpr std::size_t kMaxLeadersBytes = kMiB;
/// Above this size, two sharers save too few switches to make up for the copies that shared
/// buffers avoid.
constexpr std::size_t kMaxPairBytesInSharedBuffers = 64 * kKiB;

constexpr std::size_t kMaxNetworkMessageBytes = 512 * kKiB;
constexpr std::size_t kMinShmMessageBytes = 16 * kKiB;
constexpr std::size_t kMaxShmMessageBytes = 256 * kKiB;
/// A rank may have a message in flight to each rank of its host. Together these stay within this
/// size.
constexpr std::size_t kMaxBytesInFlight = 16 * kMiB;

/// One-shot saves a step. But every rank then reads the data of all ranks, while in two-shot it
/// reads only twice the size of its own.
Algorithm choose_direct(std::size_t bytes, std::size_t ranks, std::size_t step_bytes) {
  return bytes * (ranks - 1) <= step_bytes ? Algorithm::one_shot : Algorithm::two_shot;
}

std::size_t memory_step_bytes(const SelectionInputs& inputs) {
  return inputs.oversubscribed ? kOversubscribedStepBytes : kSharedMemoryStepBytes;
}

/// Oversubscribed ranks also share a core's cache. A ring keeps less data in that cache, because it
/// passes one slot on. But a ring cannot work in shared buffers without copies, and it sends
/// partial results.
bool suits_ring_in_memory(Collective collective, std::size_t bytes, std::size_t members,
                          const SelectionInputs& inputs) {
  const bool suits_ring = collective == Collective::all_reduce && inputs.oversubscribed &&
                          members > 2 && bytes / members >= 2 * kOversubscribedStepBytes;
  const bool rules_out_ring = inputs.has_shared_buffers || inputs.widens || inputs.reproducible;
  return suits_ring && !rules_out_ring;
}

/// Returns how many members the lowest groups have, or 0 if the hosts have no groups inside.
std::size_t lowest_group_size(const schedule::Placement& placement) {
  if (placement.max_ranks_per_host() < kMinRanksForLevels) return 0;
  const schedule::Hierarchy hierarchy(placement);
  return hierarchy.tiers().size() > 1 ? hierarchy.tiers().front().most_members : 0;
}

Algorithm choose_for_network(Collective collective, std::size_t bytes, std::size_t ranks) {
  // A ring or a chain takes a step for each rank, which pays off only for large transfers.
  const bool is_long = bytes / ranks >= kNetworkStepBytes;
  if (has_root(collective)) return is_long ? Algorithm::ring : Algorithm::tree;
  if (!has_blocks(collective) && bytes <= kNetworkStepBytes) return Algorithm::recursive_doubling;
  // On a power of two, halving-doubling moves as few bytes as a ring, in fewer steps. But once a
  // ring's step fills a window, the strands hide its latency, and it keeps the same connections
  // busy.
  const bool suits_ring =
      std::has_single_bit(ranks) ? ranks > 2 && bytes / ranks >= kSocketBufferBytes : is_long;
  return suits_ring ? Algorithm::ring : Algorithm::halving_doubling;
}

/// A flat direct schedule has a message for each pair of ranks. Groups avoid that, and cross
/// between the parts of a host less often, but they add two steps for each tier.
Algorithm choose_for_memory(Collective collective, std::size_t bytes,
                            const SelectionInputs& inputs) {
  const std::size_t ranks = inputs.placement->ranks();
  const bool is_crowded = ranks > schedule::kMaxGroupMembers;
  const std::size_t group = lowest_group_size(*inputs.placement);
  const auto is_small = [&](std::size_t members) {
    return choose_direct(bytes, members, memory_step_bytes(inputs)) == Algorithm::one_shot;
  };
  // Groups do not keep the rank order, and they leave a whole `reduce` to a few leaders.
  const bool suits_groups = !(inputs.reproducible && reduces(collective)) &&
                            (collective != Collective::reduce || is_small(group));
  if (group > 0 && suits_groups && (is_crowded || bytes / ranks >= kSharedMemoryStepBytes)) {
    return Algorithm::two_level;
  }
  if (is_crowded) {
    return is_small(2) && !has_blocks(collective) ? Algorithm::recursive_doubling
                                                  : Algorithm::halving_doubling;
  }
  // The root of two ranks reads as much in one shot as in two.
  if (collective == Collective::reduce && ranks == 2) return Algorithm::one_shot;
  return suits_ring_in_memory(collective, bytes, ranks, inputs) ? Algorithm::ring
                                                                : Algorithm::direct;
}

schedule::Method choose_two_level(Collective collective, std::size_t bytes,
                                  const SelectionInputs& inputs) {
  const schedule::Placement& placement = *inputs.placement;
  const std::size_t group = inputs.shared_memory ? lowest_group_size(placement) : 0;
  if (group == 0 || placement.hosts() > 1) {
    return {.pattern = choose_for_network(collective, bytes, placement.hosts()), .two_level = true};
  }
  // Halving-doubling has few peers, so it keeps as few slots in the cache as the rings do. One
  // ring for each CPU is enough to keep them all busy.
  if (suits_ring_in_memory(collective, bytes, group, inputs)) {
    return {.pattern = Algorithm::halving_doubling, .two_level = true, .rings = inputs.cpus};
  }
  return {.pattern = choose_direct(bytes, group, memory_step_bytes(inputs)), .two_level = true};
}

/// Reproducible sums must not depend on where the ranks run.
bool may_follow_cpus(const SelectionInputs& inputs) {
  return !inputs.placement->cpus().empty() && !inputs.reproducible;
}

struct CpuCount {
  std::size_t all = 0;
  std::size_t with_pair = 0;  ///< These have exactly two ranks.
};

CpuCount count_cpus(const schedule::Placement& placement) {
  std::map<int, int> sharers;
  for (const int cpu : placement.cpus()) ++sharers[cpu];
  CpuCount count{.all = sharers.size()};
  for (const auto& [cpu, ranks] : sharers) count.with_pair += ranks == 2 ? 1 : 0;
  return count;
}

/// If one rank works for all the ranks on its CPU, each of them needs the CPU only once in an
/// all-reduce, and only the leaders' messages leave the CPUs' caches.
std::optional<schedule::Method> choose_leaders(Collective collective, std::size_t bytes,
                                               const SelectionInputs& inputs) {
  if (!is_all_reduce(collective) || !may_follow_cpus(inputs)) return std::nullopt;
  const std::size_t ranks = inputs.placement->ranks();
  const auto [cpus, cpus_with_pair] = count_cpus(*inputs.placement);
  const std::size_t sharers = ranks / cpus;
  if (sharers < 2 || ranks == 2) return std::nullopt;
  if (bytes > std::min(sharers * kLeadersBytesPerSharer, kMaxLeadersBytes)) return std::nullopt;
  if (sharers == 2 && inputs.has_shared_buffers && bytes > kMaxPairBytesInSharedBuffers)
    return std::nullopt;
  // In one shot, the last rank on each CPU goes on without a switch. With leaders, only a pair
  // does as well, because its ranks lead in turn.
  const bool is_one_shot =
      choose_direct(bytes, ranks, kOversubscribedStepBytes) == Algorithm::one_shot;
  if (is_one_shot && sharers <= kMaxSharersInOneShot && cpus_with_pair < cpus) return std::nullopt;
  // Two leaders read as much in one shot as in two. In two shots a member's message has an element
  // for each leader, and might be too short for them.
  const Algorithm pattern = cpus <= 2 || inputs.has_large_elements
                                ? Algorithm::one_shot
                                : choose_direct(bytes, cpus, kSharedMemoryStepBytes);
  return schedule::Method{.pattern = pattern, .two_level = true, .leads_by_cpu = true};
}

std::size_t choose_message_bytes(const SelectionInputs& inputs, std::size_t cache_bytes) {
  const schedule::Placement& placement = *inputs.placement;
  if (!inputs.shared_memory) return kMaxNetworkMessageBytes;
  std::size_t neighbours = placement.max_ranks_per_host();
  if (placement.hosts() > 1)
    return std::min(kMaxNetworkMessageBytes, std::bit_floor(kMaxBytesInFlight / neighbours));
  // Above this many ranks, the schedules work in groups.
  neighbours = std::min<std::size_t>(neighbours, schedule::kMaxGroupMembers);
  // Messages should stay in the cache. But an oversubscribed rank loses its cache at every context
  // switch anyway, and larger messages need fewer switches.
  const std::size_t cached = inputs.oversubscribed
                                 ? 4 * cache_bytes / neighbours
                                 : std::min(cache_bytes / 4, 2 * cache_bytes / neighbours);
  return std::clamp(std::bit_floor(cached), kMinShmMessageBytes, kMaxShmMessageBytes);
}

}  // namespace

bool keeps_rank_order(Algorithm algorithm) {
  using enum Algorithm;
  return algorithm == direct || algorithm == one_shot || algorithm == two_shot ||
         algorithm == halving_doubling || algorithm == recursive_doubling;
}

schedule::Method choose_method(Collective collective, std::size_t bytes,
                               const SelectionInputs& inputs) {
  const schedule::Placement& placement = *inputs.placement;
  const std::size_t ranks = placement.ranks();
  const bool all_in_memory = inputs.shared_memory && placement.hosts() == 1;

  Algorithm algorithm = inputs.forced;
  if (algorithm == Algorithm::automatic) {
    if (all_in_memory) {
      if (const auto method = choose_leaders(collective, bytes, inputs)) return *method;
      algorithm = choose_for_memory(collective, bytes, inputs);
    } else if (inputs.shared_memory && placement.max_ranks_per_host() > 1 && !inputs.reproducible) {
      algorithm = Algorithm::two_level;
    } else {
      algorithm = choose_for_network(collective, bytes, ranks);
    }
    if (inputs.reproducible && reduces(collective) && !keeps_rank_order(algorithm)) {
      algorithm = Algorithm::halving_doubling;
    }
  }

  if (algorithm == Algorithm::two_level) return choose_two_level(collective, bytes, inputs);
  if (algorithm == Algorithm::direct) {
    algorithm =
        choose_direct(bytes, ranks, all_in_memory ? memory_step_bytes(inputs) : kNetworkStepBytes);
  }
  // A ring that the user has asked for keeps the order of the ranks.
  const bool is_own_ring = algorithm == Algorithm::ring && inputs.forced == Algorithm::automatic;
  return {.pattern = algorithm,
          .alternates_cpus = is_own_ring && all_in_memory && may_follow_cpus(inputs)};
}

std::optional<schedule::Method> choose_for_odd_calls(schedule::Method method,
                                                     const schedule::Placement& placement) {
  if (!method.leads_by_cpu || count_cpus(placement).with_pair == 0) return std::nullopt;
  method.second_leads = true;
  return method;
}

schedule::Limits choose_limits(const SelectionInputs& inputs, const LimitInputs& given) {
  const schedule::Placement& placement = *inputs.placement;
  const std::size_t wanted = given.message_bytes > 0
                                 ? given.message_bytes
                                 : choose_message_bytes(inputs, given.cache_bytes);
  // The widest message has an element for each rank, and for each filler of a two-level schedule.
  // The groups of a single host differ in size by less than a factor of four.
  const bool has_groups = placement.hosts() == 1 && placement.ranks() >= kMinRanksForLevels;
  const std::size_t widest =
      static_cast<std::size_t>(has_groups ? 4 : placement.hosts()) * placement.max_ranks_per_host();
  // Nothing delays a message inside a host, so more strands would only push data out of the cache.
  const std::size_t connections = std::max(given.connections, kDefaultConnections);
  const std::size_t window = placement.hosts() == 1 ? 0 : connections * kSocketBufferBytes;
  return {.message_bytes = std::max(wanted, sizeof(double) * widest),
          .window_bytes = window,
          .has_shm_links = inputs.shared_memory && placement.max_ranks_per_host() > 1};
}

}  // namespace ringway::plan
