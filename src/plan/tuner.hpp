// Chooses the algorithm and the order of hosts for a communicator's calls, by simulating them on
// the cluster of RINGWAY_CLUSTER.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "plan/choice.hpp"
#include "plan/job.hpp"

namespace ringway::plan {

/// Every rank has its own tuner. Planning is deterministic, so all ranks make the same choices.
class Tuner {
 public:
  struct Choice {
    Algorithm algorithm;
    std::shared_ptr<const schedule::Placement> order;
  };

  /// `hosts` gives the cluster's host for each host of `placement`, which must outlive the tuner.
  /// `connections` is the user's setting, or 0. Throws if the cluster cannot be simulated.
  Tuner(std::shared_ptr<const fabric::Cluster> cluster, const schedule::Placement& placement,
        const std::vector<int>& hosts, std::size_t connections = 0);

  /// All sizes from one power of two up to the next share a plan, which the first such call makes.
  const Choice& choose(Collective collective, std::size_t bytes, const SelectionInputs& inputs,
                       std::size_t message_bytes);

 private:
  [[nodiscard]] std::shared_ptr<const schedule::Placement> placement_in(
      const HostOrder& order) const;

  std::shared_ptr<const fabric::Cluster> cluster_;
  simulate::Network network_;
  const schedule::Placement& placement_;
  HostOrder given_;
  std::map<std::tuple<Collective, int, bool>, Choice> choices_;
};

/// Looks for `name`, and then for `name` without its domain. Returns `kNone` if the cluster has
/// neither.
int find_own_host(const fabric::Cluster& cluster, const std::string& name);

}  // namespace ringway::plan
