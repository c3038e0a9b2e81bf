// How long tasks take on a network, and why.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "simulate/transfer_graph.hpp"

namespace ringway::simulate {

struct SimulationOptions {
  std::uint64_t seed = 0;  ///< For hashed routes.
  /// A ring's laps or a pipeline's slices are all alike. Where they take more work than this, two
  /// shorter runs are played, and the rest follows from their difference.
  std::size_t max_work_on_repeats = 400'000;
  std::size_t max_work_on_slices = 3'000'000;
};

struct LinkLoad {
  int link;  ///< The network's.
  double own_bytes = 0;
  double other_bytes = 0;
  double time_full = 0;  ///< While it carried the tasks that are waited for.
};

struct LinkUser {
  std::string name;
  bool is_own;
  int connections;
  double bytes;
};

struct Outcome {
  struct Split {
    double latency = 0;  ///< With the steps' overhead.
    double bandwidth = 0;
  };

  double seconds = 0;
  std::array<Split, kPhases> phases{};  ///< They add up to `seconds`.
  /// Of every link in use. The first `bottlenecks` of them were full for longest, all about as
  /// long.
  std::vector<LinkLoad> loads{};
  std::size_t bottlenecks = 0;
  std::vector<LinkUser> users{};  ///< Of the first link, the largest first.
  bool is_extrapolated = false;
  std::size_t work = 0;  ///< A measure of what it cost, the same on every machine.

  [[nodiscard]] bool is_latency_bound() const;
  [[nodiscard]] bool is_bottleneck(std::size_t index) const {
    return index < bottlenecks && !is_latency_bound();
  }
  [[nodiscard]] double utilisation(const Network& network, const LinkLoad& load) const;
};

/// The cluster's streams compete. Until the last task ends that is no rival.
Outcome simulate(Network& network, std::span<const Operation> tasks,
                 const SimulationOptions& options = {});

}  // namespace ringway::simulate
