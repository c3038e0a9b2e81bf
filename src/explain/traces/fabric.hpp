// A traced job on the cluster that a file describes.
#pragma once

#include <optional>
#include <vector>

#include "explain/traces/timeline.hpp"
#include "plan/planner.hpp"

namespace ringway::explain {

class TracedFabric {
 public:
  /// Throws if the cluster lacks a traced host.
  TracedFabric(simulate::Network& network, const Timeline& timeline);

  [[nodiscard]] simulate::Network& network() const { return *network_; }
  /// Of all the host's NICs, in payload bytes a second. Hosts are the timeline's.
  [[nodiscard]] double capacity(int host) const;
  [[nodiscard]] double usual_capacity() const;
  /// The links from one host to another. None if no route joins them.
  [[nodiscard]] fabric::LinkUses route(int from, int to) const;

  /// The call as the simulator takes it, with the ranks host by host. Nothing if a rank's host is
  /// not known, or if the simulator would run NCCL's schedules in its place.
  [[nodiscard]] std::optional<plan::Job> job(Collective collective, double bytes,
                                             std::string_view algorithm) const;

 private:
  simulate::Network* network_;
  const Timeline* timeline_;
  std::vector<int> hosts_;  // The cluster's for each of the timeline's.
};

}  // namespace ringway::explain
