// One depth-first search for channels, with fixed settings and a budget of steps.
#pragma once

#include <optional>
#include <vector>

#include "channels/comparison.hpp"
#include "channels/link_budget.hpp"

namespace ringway::channels {

/// What all attempts on one machine share. The view must outlive it.
class Terrain {
 public:
  explicit Terrain(const topology::View& machine);

  /// Of one GPU, or with `kNone` of all.
  const std::vector<int>& candidate_nets(int gpu, PathType limit);

  const topology::View* view;
  Routes routes;
  LinkBudget budget;
  /// For each net, its owner if it has one, and then its other nearest GPUs.
  std::vector<std::vector<int>> first_gpus;
  std::vector<int> owners;

 private:
  std::vector<std::vector<std::optional<std::vector<int>>>> candidates_;
};

struct Trial {
  Settings settings;
  Contest contest;
  int most_count;
  int hops = 0;  ///< What the count starts from.

  [[nodiscard]] int steps() const { return settings.same_channels ? 256 : 16384; }
};

/// What `attempt` returns if it reached `most_count`.
inline constexpr int kPerfect = -1;

/// Replaces `best` with whatever beats it. Returns the steps that are left, or `kPerfect`.
int attempt(Terrain& terrain, const Trial& trial, Channels& best);

}  // namespace ringway::channels
