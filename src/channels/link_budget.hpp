// What is left of each link during a search.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "channels/routes.hpp"

namespace ringway::channels {

class LinkBudget {
 public:
  explicit LinkBudget(const topology::Graph& graph) {
    for (const topology::Link& link : graph.links) left_.push_back(link.bandwidth);
  }

  [[nodiscard]] Bandwidth left(int link) const { return left_[link]; }

  /// Takes from every link of the route, or from none.
  bool take(const Route& route, Bandwidth speed) {
    const std::span charges = route.charges;
    for (std::size_t taken = 0; taken < charges.size(); ++taken) {
      const Charge& charge = charges[taken];
      const Bandwidth cost = charge.cost(speed);
      if (left_[charge.link] < cost) {
        give_back(charges.first(taken), speed);
        return false;
      }
      add(charge.link, -cost);
    }
    return true;
  }

  void give_back(std::span<const Charge> charges, Bandwidth speed) {
    for (const Charge& charge : charges) add(charge.link, charge.cost(speed));
  }

 private:
  /// Rounded as by NCCL, so that the same channels fit.
  void add(int link, Bandwidth change) {
    left_[link] = std::round((left_[link] + change) * 1000) / 1000;
  }

  std::vector<Bandwidth> left_;
};

}  // namespace ringway::channels
