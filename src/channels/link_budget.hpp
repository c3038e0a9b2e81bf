// Tracks how much bandwidth each link has left during a search.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "channels/routes.hpp"

namespace ringway::channels {

class LinkBudget {
 public:
  explicit LinkBudget(const topology::Graph& graph) {
    for (const topology::DeviceLink& link : graph.links) left_.push_back(link.bandwidth);
  }

  [[nodiscard]] Bandwidth left(int link) const { return left_[link]; }

  /// Reserves `speed` on every link of the route. If any link has too little left, this reserves
  /// nothing and returns false. Follows NCCL's followPath.
  bool reserve(const ChannelRoute& route, Bandwidth speed) {
    const std::span charges = route.charges;
    for (std::size_t taken = 0; taken < charges.size(); ++taken) {
      const Charge& charge = charges[taken];
      const Bandwidth cost = charge.cost(speed);
      if (left_[charge.link] < cost) {
        release(charges.first(taken), speed);
        return false;
      }
      add(charge.link, -cost);
    }
    return true;
  }

  void release(std::span<const Charge> charges, Bandwidth speed) {
    for (const Charge& charge : charges) add(charge.link, charge.cost(speed));
  }

 private:
  /// NCCL rounds to 0.001 after each change. The same rounding makes the same channels fit.
  void add(int link, Bandwidth change) {
    left_[link] = std::round((left_[link] + change) * 1000) / 1000;
  }

  std::vector<Bandwidth> left_;
};

}  // namespace ringway::channels
