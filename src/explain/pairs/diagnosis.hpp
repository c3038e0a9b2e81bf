// Which nodes or paths make pairs slow. Pairs are compared only with each other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/pairs/table.hpp"

namespace ringway::explain {

struct PairNode {
  std::string name;
  int fast = 0;  ///< Its pairs of each state.
  int slow = 0;
  int failed = 0;
};

/// Of its runs in each direction the median counts, and of the directions the worse.
struct NodePair {
  enum class State { fast, slow, failed };

  int left;  ///< Nodes; the lower first.
  int right;
  double value;
  State state = State::fast;
};

struct PairFinding {
  enum class Kind {
    groups,        ///< Pairs between groups are slow, and those inside are not.
    node,          ///< Its pairs are slow, all or too many for chance.
    failing_node,  ///< None of its pairs gave a result.
    either,        ///< One slow pair, and nothing clears either node.
    paths,         ///< Slow pairs of nodes that are fast with others.
  };

  Kind kind;
  std::vector<int> nodes;
  std::vector<int> pairs;  ///< That it explains.
  std::vector<std::vector<int>> groups{};
  /// The run that would tell the most, if one would.
  std::optional<std::pair<int, int>> next{};
  /// Partners that have no fast pair either, and so might be at fault instead.
  std::vector<int> doubted{};
};

struct PairDiagnosis {
  const PairTable* table;
  Verdict verdict = Verdict::unknown;
  double usual = 0;             ///< The value of a sound pair.
  std::vector<PairNode> nodes;  ///< By name, whose letter case does not count.
  std::vector<NodePair> pairs;
  std::vector<PairFinding> findings;

  /// 1 for the usual pair, and less for a slower one.
  [[nodiscard]] double share(const NodePair& pair) const;
  [[nodiscard]] std::vector<int> pairs_that_are(NodePair::State state) const;
};

PairDiagnosis diagnose(const PairTable& table);

}  // namespace ringway::explain
