// Finds the nodes or paths that make node pairs slow.
//
// graph.hpp marks each pair as fast, slow or failed. patterns.hpp finds what the slow pairs have in
// common, and suspects.hpp turns the patterns into a verdict, a headline and advice.
#pragma once

#include <string>
#include <vector>

#include "explain/finding.hpp"
#include "explain/overrides.hpp"
#include "explain/pairs/graph.hpp"
#include "explain/pairs/patterns.hpp"
#include "explain/pairs/table.hpp"

namespace ringway::explain::pairs {

/// The result for one table. Nodes and pairs are indices into `graph`.
struct Diagnosis : Finding {
  const PairTable* table = nullptr;
  PairGraph graph{};
  std::vector<int> slow_pairs{};  ///< The slowest pair comes first.
  std::vector<int> failed_pairs{};
  std::vector<Pattern> patterns{};   ///< `suspects` has one entry for each, in the same order.
  std::vector<int> suspect_nodes{};  ///< These nodes are slow or failing themselves.
  /// This names the first suspect in a few words, such as "node[3,7]" or "between groups".
  std::string short_suspect{};

  /// Returns a value with the table's unit, such as "88.25 GB/s".
  [[nodiscard]] std::string format_value(double value) const;
  /// Returns a text such as "n1 + n2".
  [[nodiscard]] std::string pair_name(int pair) const;
  /// Names the first few of the pairs, and counts the others.
  [[nodiscard]] std::string pair_list(const std::vector<int>& pairs) const;
};

/// Returns one diagnosis per table, the worst first. `input` must outlive the result.
std::vector<Diagnosis> diagnose(const Input& input, const Overrides& overrides);

}  // namespace ringway::explain::pairs
