#include "exec/layout.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "os/affinity.hpp"
#include "os/machine.hpp"
#include "schedule/hierarchy.hpp"

namespace ringway::exec {
namespace {

/// A host has a level only if each of its ranks is bound to one part of that level.
std::vector<schedule::Placement::Level> find_levels(std::span<const bootstrap::PeerInfo> peer_infos,
                                                    const schedule::Placement& hosts) {
  if (hosts.max_ranks_per_host() < plan::kMinRanksForLevels) return {};
  std::vector levels(os::kLevels, schedule::Placement::Level(peer_infos.size()));
  for (std::size_t level = 0; level < os::kLevels; ++level) {
    const auto part_of = [&](int rank) { return peer_infos[rank].parts[level]; };
    for (int host = 0; host < hosts.hosts(); ++host) {
      if (std::ranges::count(hosts.ranks_on(host), os::kNoPart, part_of) > 0) continue;
      for (const int rank : hosts.ranks_on(host)) levels[level][rank] = part_of(rank);
    }
  }
  // A NUMA node may hold several caches, or a cache may serve several NUMA nodes.
  std::ranges::stable_sort(levels, {}, [](const schedule::Placement::Level& level) {
    return std::set(level.begin(), level.end()).size();
  });
  return levels;
}

/// Returns `Placement::cpus`.
schedule::Placement::Level find_shared_cpus(std::span<const bootstrap::PeerInfo> peer_infos,
                                            const schedule::Placement& hosts) {
  schedule::Placement::Level cpus;
  std::set<std::pair<int, int>> distinct;
  for (int rank = 0; rank < hosts.ranks(); ++rank) {
    const std::vector<int> allowed = peer_infos[rank].cpus.list();
    if (allowed.size() != 1) return {};
    distinct.emplace(hosts.location(rank).host, cpus.emplace_back(allowed.front()));
  }
  if (distinct.size() == cpus.size()) return {};
  return cpus;
}

/// Containers on one machine may have one name and still be unable to share memory.
schedule::Placement group_by_host(std::span<const bootstrap::PeerInfo> peer_infos) {
  std::map<std::tuple<std::string, std::string, std::string>, int> known;
  std::vector<int> labels;
  for (const bootstrap::PeerInfo& peer_info : peer_infos) {
    const std::tuple identity{peer_info.host, peer_info.kernel, peer_info.memory};
    labels.push_back(known.emplace(identity, static_cast<int>(known.size())).first->second);
  }
  const auto hosts = schedule::Placement::from_labels(labels);
  return schedule::Placement::from_labels(labels, find_levels(peer_infos, hosts),
                                          find_shared_cpus(peer_infos, hosts));
}

/// Returns how many CPUs are in at least one of the sets.
std::size_t count_cpus(std::span<const os::CpuSet> sets) {
  std::set<int> cpus;
  for (const os::CpuSet& set : sets) std::ranges::copy(set.list(), std::inserter(cpus, cpus.end()));
  return cpus.size();
}

bool is_throttled(std::span<const bootstrap::PeerInfo> peer_infos, const bootstrap::PeerInfo& own) {
  return std::ranges::any_of(own.cpu_quotas, [&](const os::CpuQuota& quota) {
    std::vector<os::CpuSet> members;
    for (const bootstrap::PeerInfo& peer_info : peer_infos) {
      if (peer_info.kernel != own.kernel ||
          std::ranges::count(peer_info.cpu_quotas, quota.cgroup, &os::CpuQuota::cgroup) == 0) {
        continue;
      }
      members.push_back(peer_info.cpus);
    }
    return quota.cpus < static_cast<double>(std::min(members.size(), count_cpus(members)));
  });
}

}  // namespace

Load Load::of(std::span<const bootstrap::PeerInfo> peer_infos, int rank) {
  std::map<std::string, std::vector<os::CpuSet>> machines;
  for (const bootstrap::PeerInfo& peer_info : peer_infos)
    machines[peer_info.kernel].push_back(peer_info.cpus);
  const auto& here = machines[peer_infos[rank].kernel];
  const auto is_oversubscribed = [](const auto& machine) {
    return os::are_oversubscribed(machine.second);
  };
  return {.oversubscribed_anywhere = std::ranges::any_of(machines, is_oversubscribed),
          .oversubscribed_here = os::are_oversubscribed(here),
          .throttled_here = is_throttled(peer_infos, peer_infos[rank]),
          .ranks_here = here.size(),
          .cpus_here = std::max<std::size_t>(1, count_cpus(here))};
}

Layout::Layout(std::span<const bootstrap::PeerInfo> peer_infos, int rank,
               const bootstrap::Settings& settings, const Load& load)
    : hosts(std::make_shared<const schedule::Placement>(group_by_host(peer_infos))),
      order(settings.reproducible ? std::make_shared<const schedule::Placement>(
                                        schedule::Placement::on_one_host(hosts->ranks()))
                                  : hosts),
      selection{.placement = hosts.get(),
                .shared_memory = settings.shares_memory(),
                .uses_ucx = settings.uses_ucx(),
                .oversubscribed = load.oversubscribed_anywhere,
                .cpus = static_cast<int>(load.cpus_here),
                .forced = settings.algorithm,
                .reproducible = settings.reproducible},
      context{.rank = rank,
              .local_ranks = std::vector(peer_infos.size(), kRemote),
              .cache_bytes = os::shared_cache_bytes(load.ranks_here),
              .oversubscribed = load.oversubscribed_here} {
  for (int other = 0; other < hosts->ranks(); ++other) {
    if (other != rank && !share_memory(rank, other)) continue;
    context.local_ranks[other] = static_cast<int>(neighbours.size());
    neighbours.push_back(other);
    constexpr auto kNode = static_cast<std::size_t>(os::Level::numa_node);
    spans_numa_nodes |= peer_infos[other].parts[kNode] != peer_infos[rank].parts[kNode];
  }
  if (const schedule::Hierarchy hierarchy(*hosts); hierarchy.tiers().size() > 1) {
    const std::vector<int>& groups = hierarchy.tiers().front().group_of_rank;
    for (const int group : groups) context.is_distant.push_back(group != groups[rank]);
  }
  const bootstrap::PeerInfo& smallest =
      *std::ranges::min_element(peer_infos, {}, &bootstrap::PeerInfo::cache_bytes);
  context.limits = plan::choose_limits(selection, {.cache_bytes = smallest.cache_bytes,
                                                   .message_bytes = settings.chunk_bytes,
                                                   .connections = settings.connections});
}

}  // namespace ringway::exec
