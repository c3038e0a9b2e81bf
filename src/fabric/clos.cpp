#include "fabric/clos.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace ringway::fabric {
namespace {

struct Uplinks {
  int spines;
  int cables;  ///< A leaf has this many cables to each spine.
  Wire wire;
};

/// `below` is the line rate of a full leaf's NICs.
Uplinks choose_uplinks(const ClosShape& shape, double below) {
  if (shape.uplinks) {
    const int spines = shape.spines.value_or(*shape.uplinks);
    if (*shape.uplinks % spines != 0) {
      throw_invalid("{} uplinks cannot be divided equally among {} spines", *shape.uplinks, spines);
    }
    return {spines, *shape.uplinks / spines, shape.wire};
  }
  const double needed = below / shape.oversubscription;
  const double cables = std::ceil((needed / shape.wire.line_rate.bytes_per_second()) - 1e-9);
  if (cables > kMaxLinks) throw_invalid("the cluster has more than {} links", kMaxLinks);
  const int spines = shape.spines.value_or(static_cast<int>(cables));
  Uplinks uplinks{spines, static_cast<int>(std::ceil(cables / spines)), shape.wire};
  // If whole cables do not give the ratio, the cables are made slower.
  uplinks.wire.line_rate = Rate::of_bytes(needed / spines / uplinks.cables);
  return uplinks;
}

}  // namespace

void build_clos(Cluster& cluster, const ClosShape& shape, std::span<const int> hosts) {
  const auto named = [&](std::string_view kind, int number) {
    return cluster.add_switch(fmt::format("{}{}", kind, number), shape.line);
  };
  const auto is_unconnected = [](const Nic& nic) {
    return nic.to_switch == kNone && nic.to_host == kNone;
  };
  int rails = 1;
  for (const int host : hosts) {
    const auto unconnected = std::ranges::count_if(cluster.hosts[host].nics, is_unconnected);
    if (shape.has_rails) rails = std::max(rails, static_cast<int>(unconnected));
  }
  const int leaves = rails * static_cast<int>(divide_up(hosts.size(), shape.hosts_per_leaf));
  double host_rate = 0;  // No host has more line rate than this on one leaf.
  for (int index = 0; const int host : hosts) {
    const int first_leaf = index++ / shape.hosts_per_leaf * rails;
    double rate = 0;
    for (int rail = 0; Nic & nic : cluster.hosts[host].nics) {
      if (!is_unconnected(nic)) continue;
      nic.to_switch = named("leaf", first_leaf + (rail++ % rails));
      rate = nic.wire.line_rate.bytes_per_second() + (shape.has_rails ? 0 : rate);
      host_rate = std::max(host_rate, rate);
    }
  }
  if (leaves == 1) return;

  const Uplinks up = choose_uplinks(shape, host_rate * shape.hosts_per_leaf);
  const int pod_leaves = shape.leaves_per_pod.value_or(leaves);
  for (int leaf = 0; leaf < leaves; ++leaf) {
    for (int spine = 0; spine < up.spines; ++spine) {
      const int number = (leaf / pod_leaves * up.spines) + spine;
      cluster.add_link({named("leaf", leaf), named("spine", number), up.wire, up.cables});
    }
  }
  // A spine has as many links up as down, to the cores of its own plane.
  const int pods = static_cast<int>(divide_up(leaves, pod_leaves));
  for (int spine = 0; pods > 1 && spine < pods * up.spines; ++spine) {
    for (int core = 0; core < pod_leaves; ++core) {
      const int number = (spine % up.spines * pod_leaves) + core;
      cluster.add_link({named("spine", spine), named("core", number), up.wire, up.cables});
    }
  }
}

}  // namespace ringway::fabric
