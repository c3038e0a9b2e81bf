// Plans a communicator's calls for the cluster that it runs on.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "plan/choice.hpp"
#include "plan/job.hpp"

namespace ringway::plan {

/// Every rank plans for itself, and all come to the same answers.
class Tuner {
 public:
  struct Choice {
    Algorithm algorithm;
    std::shared_ptr<const schedule::Placement> order;
  };

  /// `hosts` gives the cluster's host for each host of the placement.
  Tuner(std::shared_ptr<const fabric::Cluster> cluster, const schedule::Placement& placement,
        const std::vector<int>& hosts);

  /// Sizes within a factor of two share a plan, which is made at the first of them.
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

/// Also by the name without its domain. `kNone` if the cluster does not have it.
int find_own_host(const fabric::Cluster& cluster, const std::string& name);

}  // namespace ringway::plan
