// Finds what the slow pairs of a graph have in common.
//
// The model is that a pair is slow if either node is slow, or if the path between them is. So a
// fast pair clears both of its nodes. Each slow pair is explained once, by the first pattern that
// fits it:
//
// 1. Groups. Fast pairs join nodes into groups, and nearly all pairs between two groups are slow.
//    This pattern comes first, because a small group would otherwise look like a few slow nodes.
// 2. A slow node. Nearly all of its pairs are slow, or more of them than chance would give. The
//    node with the most unexplained pairs is tried first.
// 3. Each remaining pair is explained by its one node that is not cleared. If neither node is
//    cleared, the pair is ambiguous. If both are cleared, the path is slow.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "explain/causes.hpp"
#include "explain/pairs/graph.hpp"

namespace ringway::explain::pairs {

/// Nodes and pairs are indices into the graph.
struct Pattern {
  Cause cause;
  /// A slow or failing node is alone here, and an ambiguous pair has both its nodes. Slow paths
  /// have the nodes that are in the most of them, if any node is in more than one.
  std::vector<int> nodes{};
  std::vector<int> pairs{};  ///< The pattern explains these pairs. There is at least one.
  std::vector<std::vector<int>> groups{};
  /// Running this pair next would tell the most. It is empty if no useful pair is left to run.
  std::optional<std::array<int, 2>> next_pair{};
  /// These partners of a slow node have no fast pair either, so they may be at fault instead.
  std::vector<int> uncleared_partners{};
};

/// Returns the patterns in the order in which they were found, which puts the strongest first.
std::vector<Pattern> find_patterns(const PairGraph& graph);

}  // namespace ringway::explain::pairs
