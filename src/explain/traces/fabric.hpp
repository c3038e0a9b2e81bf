// Places the hosts of a traced job on the fabric that a cluster file describes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "explain/traces/calls.hpp"
#include "explain/traces/timeline.hpp"
#include "plan/job.hpp"
#include "simulate/network.hpp"

namespace ringway::explain::traces {

/// Hosts are those of the timeline, and links are those of the network.
class TracedFabric {
 public:
  /// Several communicators may share the network. Throws if its cluster lacks a traced host.
  TracedFabric(std::shared_ptr<simulate::Network> network, const TraceTimeline& timeline);

  [[nodiscard]] simulate::Network& network() const { return *network_; }
  /// Returns what all NICs of a typical traced host can carry, in payload bytes per second. The
  /// upper quartile is typical, so that a few slow hosts in the file still count as slow.
  [[nodiscard]] double typical_host_capacity() const;

  /// Returns no links if no route joins the hosts.
  [[nodiscard]] fabric::LinkUses route(int from, int to) const;
  /// Returns only those links of the route that join two switches.
  [[nodiscard]] fabric::LinkUses switch_links(int from, int to) const;
  [[nodiscard]] bool is_switch_link(int link) const;

  /// Returns the call as a job for the simulator, which numbers the ranks host by host. Returns
  /// nothing for a receive, if a rank has no trace, or if the cluster file gives the hosts GPUs,
  /// because the simulator would then run NCCL's schedules and not the traced one.
  [[nodiscard]] std::optional<plan::Job> job(const TraceTimeline& timeline,
                                             const CallKind& kind) const;

 private:
  std::shared_ptr<simulate::Network> network_;
  std::vector<int> cluster_host_of_;
};

}  // namespace ringway::explain::traces
