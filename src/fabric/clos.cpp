#include "fabric/clos.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace ringway::fabric {
namespace {

struct Uplinks {
  int spines;
  int cables;  ///< To each.
  Wire wire;
};

/// `below` is the line rate of a full leaf's NICs.
Uplinks choose_uplinks(const Shape& shape, double below) {
  if (shape.uplinks) {
    const int spines = shape.spines.value_or(*shape.uplinks);
    if (*shape.uplinks % spines != 0) {
      throw_invalid("{} uplinks cannot be shared out among {} spines", *shape.uplinks, spines);
    }
    return {spines, *shape.uplinks / spines, shape.wire};
  }
  const double needed = below / shape.oversubscription;
  const double cables = std::ceil((needed / shape.wire.line_rate.bytes_per_second()) - 1e-9);
  if (cables > kMaxLinks) throw_invalid("there are more than {} links", kMaxLinks);
  const int spines = shape.spines.value_or(static_cast<int>(cables));
  Uplinks uplinks{spines, static_cast<int>(std::ceil(cables / spines)), shape.wire};
  // Where whole cables do not give the ratio, slower ones do.
  uplinks.wire.line_rate = Rate::of_bytes(needed / spines / uplinks.cables);
  return uplinks;
}

}  // namespace

void build_shape(Cluster& cluster, const Shape& shape, std::span<const int> hosts) {
  const auto named = [&](std::string_view kind, int number) {
    return cluster.add_switch(fmt::format("{}{}", kind, number), shape.line);
  };
  const auto is_loose = [](const Nic& nic) {
    return nic.to_switch == kNone && nic.to_host == kNone;
  };
  int rails = 1;
  for (const int host : hosts) {
    const auto loose = std::ranges::count_if(cluster.hosts[host].nics, is_loose);
    if (shape.has_rails) rails = std::max(rails, static_cast<int>(loose));
  }
  const int leaves = rails * static_cast<int>(divide_up(hosts.size(), shape.hosts_per_leaf));
  double of_a_host = 0;  // On one leaf, at most.
  for (int index = 0; const int host : hosts) {
    const int first_leaf = index++ / shape.hosts_per_leaf * rails;
    double rate = 0;
    for (int rail = 0; Nic & nic : cluster.hosts[host].nics) {
      if (!is_loose(nic)) continue;
      nic.to_switch = named("leaf", first_leaf + (rail++ % rails));
      rate = nic.wire.line_rate.bytes_per_second() + (shape.has_rails ? 0 : rate);
      of_a_host = std::max(of_a_host, rate);
    }
  }
  if (leaves == 1) return;

  const Uplinks up = choose_uplinks(shape, of_a_host * shape.hosts_per_leaf);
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
