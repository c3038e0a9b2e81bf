#include "explain/pairs/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/union_find.hpp"

namespace ringway::explain::pairs {
namespace {

/// A pattern must fit this fraction of the pairs that it predicts. It need not fit all of them,
/// because a pair may be fast by luck, for example on a lucky ECMP route.
constexpr double kNearlyAll = 0.75;
/// This is the accepted probability that chance alone makes any node of a table look slow.
constexpr double kSignificanceLevel = 0.05;
/// One slow pair does not show which of its nodes is at fault, and one failed run may be a mishap.
constexpr int kMinPairsToBlameNode = 2;
/// A node that also has many fast pairs needs this many slow ones before the statistical test runs.
constexpr int kMinPairsForSignificance = 3;
/// Two nodes are compared on at most this many partners, which bounds the time on a full matrix.
constexpr std::size_t kMaxComparedPartners = 24;

/// Returns the probability of at least `successes` in `trials` that each have `probability`.
double binomial_tail(int successes, int trials, double probability) {
  if (probability <= 0) return 0;
  if (probability >= 1) return 1;
  double sum = 0;
  double log_term = trials * std::log1p(-probability);
  for (int count = 0; count <= trials; ++count) {
    if (count >= successes) sum += std::exp(log_term);
    log_term += std::log((trials - count) * probability / ((count + 1) * (1 - probability)));
  }
  return sum;
}

class PatternFinder {
 public:
  explicit PatternFinder(const PairGraph& graph)
      : nodes_(graph.nodes),
        pairs_(graph.pairs),
        pairs_of_(nodes_.size()),
        is_unexplained_(pairs_.size()) {
    for (int index = 0; const NodePair& pair : pairs_) {
      pairs_of_[pair.left].push_back(index);
      pairs_of_[pair.right].push_back(index);
      is_unexplained_[index++] = pair.state == PairState::slow;
    }
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (is_cleared(node)) cleared_nodes_.push_back(node);
    }
    std::ranges::stable_sort(cleared_nodes_, {}, [&](int node) {
      return std::pair{nodes_[node].slow + nodes_[node].failed, -nodes_[node].fast};
    });
  }

  std::vector<Pattern> find() && {
    find_groups();
    find_slow_nodes();
    find_failing_nodes();
    explain_remaining_pairs();
    return std::move(patterns_);
  }

 private:
  using NextPair = std::optional<std::array<int, 2>>;

  [[nodiscard]] bool is_cleared(int node) const { return nodes_[node].fast > 0; }

  /// Returns null if the two nodes were not tested together.
  [[nodiscard]] const NodePair* pair_between(int node, int other) const {
    const auto partner = [&](int pair) { return pairs_[pair].partner_of(node); };
    const auto found = std::ranges::lower_bound(pairs_of_[node], other, {}, partner);
    return found != pairs_of_[node].end() && partner(*found) == other ? &pairs_[*found] : nullptr;
  }

  [[nodiscard]] NextPair untested_pair(std::span<const int> some,
                                       std::span<const int> others) const {
    for (const int node : some) {
      for (const int other : others) {
        if (other != node && pair_between(node, other) == nullptr) return std::array{node, other};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] NextPair untested_pair_with_cleared_node(int node) const {
    return untested_pair(std::array{node}, cleared_nodes_);
  }

  /// Returns true if the two nodes are fast and slow with nearly the same partners. Without this
  /// test, one lucky pair would join two groups.
  [[nodiscard]] bool have_similar_results(int node, int other) const {
    const std::vector<int>& own_pairs = pairs_of_[node];
    double compared = 0;
    double agreed = 0;
    const std::size_t stride = 1 + (own_pairs.size() / kMaxComparedPartners);
    for (std::size_t at = 0; at < own_pairs.size(); at += stride) {
      const NodePair& own = pairs_[own_pairs[at]];
      const NodePair* const theirs = pair_between(other, own.partner_of(node));
      if (theirs == nullptr || theirs->state == PairState::failed || own.state == PairState::failed)
        continue;
      ++compared;
      agreed += theirs->state == own.state ? 1 : 0;
    }
    return agreed >= kNearlyAll * compared;
  }

  /// Returns, for each node, the node that represents its group.
  [[nodiscard]] std::vector<int> group_by_fast_pairs() const {
    UnionFind sets(nodes_.size());
    for (const NodePair& pair : pairs_) {
      if (pair.state == PairState::fast && sets.find(pair.left) != sets.find(pair.right) &&
          have_similar_results(pair.left, pair.right))
        sets.join(pair.left, pair.right);
    }
    std::vector<int> group_of(nodes_.size());
    for (int node = 0; node < std::ssize(nodes_); ++node) group_of[node] = sets.find(node);
    return group_of;
  }

  void find_groups() {
    if (std::ranges::count(is_unexplained_, true) < 2) return;
    const std::vector<int> group_of = group_by_fast_pairs();
    std::map<std::pair<int, int>, std::vector<int>> pairs_between_groups;
    for (int index = 0; index < std::ssize(pairs_); ++index) {
      const NodePair& pair = pairs_[index];
      if (group_of[pair.left] != group_of[pair.right] && pair.state != PairState::failed)
        pairs_between_groups[std::minmax(group_of[pair.left], group_of[pair.right])].push_back(
            index);
    }
    Pattern pattern{Cause::between_groups};
    std::set<int> separated_groups;
    for (const auto& [groups, crossing] : pairs_between_groups) {
      const std::vector<int> slow = unexplained_among(crossing);
      std::map<int, std::set<int>> nodes_by_group;
      for (const int pair : slow) {
        for (const int node : {pairs_[pair].left, pairs_[pair].right})
          nodes_by_group[group_of[node]].insert(node);
      }
      // If one side has a single node in all slow pairs, that node is the simpler explanation.
      if (static_cast<double>(slow.size()) < kNearlyAll * static_cast<double>(crossing.size()) ||
          nodes_by_group[groups.first].size() < 2 || nodes_by_group[groups.second].size() < 2) {
        continue;
      }
      separated_groups.insert({groups.first, groups.second});
      pattern.pairs.insert(pattern.pairs.end(), slow.begin(), slow.end());
    }
    if (separated_groups.empty()) return;
    std::map<int, std::vector<int>> members;
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (separated_groups.contains(group_of[node])) members[group_of[node]].push_back(node);
    }
    for (auto& [group, nodes] : members) pattern.groups.push_back(std::move(nodes));
    std::ranges::sort(pattern.groups);
    pattern.next_pair = untested_pair(pattern.groups[0], pattern.groups[1]);
    add(std::move(pattern));
  }

  [[nodiscard]] std::vector<int> unexplained_among(const std::vector<int>& pairs) const {
    std::vector<int> unexplained;
    std::ranges::copy_if(pairs, std::back_inserter(unexplained),
                         [&](int pair) { return is_unexplained_[pair]; });
    return unexplained;
  }

  void find_slow_nodes() {
    auto all_slow = static_cast<double>(std::ranges::count(is_unexplained_, true));
    const auto all_fast =
        static_cast<double>(std::ranges::count(pairs_, PairState::fast, &NodePair::state));
    // The queue holds the negated count of a node's unexplained pairs, and the node. A count may be
    // out of date, and is corrected when its node reaches the front.
    std::set<std::pair<int, int>> queue;
    for (int node = 0; node < std::ssize(nodes_); ++node) queue.emplace(-nodes_[node].slow, node);
    while (!queue.empty() && -queue.begin()->first >= kMinPairsToBlameNode) {
      const auto [negated_count, node] = queue.extract(queue.begin()).value();
      std::vector<int> slow_pairs = unexplained_among(pairs_of_[node]);
      const auto slow = static_cast<int>(slow_pairs.size());
      if (slow < -negated_count) {
        queue.emplace(-slow, node);
        continue;
      }
      const int tested = slow + nodes_[node].fast;
      // The fraction of slow pairs among the other nodes has Laplace's smoothing, so it is never 0.
      // Every node is tested, so Bonferroni's correction multiplies the probability by their count.
      const double background = (all_slow - slow + 1) / (all_slow + all_fast - tested + 2);
      const bool is_significant =
          slow >= kMinPairsForSignificance &&
          binomial_tail(slow, tested, background) * static_cast<double>(nodes_.size()) <
              kSignificanceLevel;
      if (slow < kNearlyAll * tested && !is_significant) continue;
      all_slow -= slow;
      add_slow_node(node, std::move(slow_pairs));
    }
  }

  void add_slow_node(int node, std::vector<int> slow_pairs) {
    Pattern pattern{Cause::slow_node, {node}, std::move(slow_pairs)};
    for (const int pair : pattern.pairs) {
      const int partner = pairs_[pair].partner_of(node);
      if (!is_cleared(partner)) pattern.uncleared_partners.push_back(partner);
    }
    const auto cleared_partners =
        std::ssize(pattern.pairs) - std::ssize(pattern.uncleared_partners);
    if (cleared_partners < kMinPairsToBlameNode)
      pattern.next_pair = untested_pair_with_cleared_node(node);
    add(std::move(pattern));
  }

  void find_failing_nodes() {
    // If no pair at all is fast, the test itself may be broken.
    if (cleared_nodes_.empty()) return;
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (nodes_[node].failed < kMinPairsToBlameNode || nodes_[node].fast + nodes_[node].slow > 0)
        continue;
      add({.cause = Cause::failing_node,
           .nodes = {node},
           .pairs = pairs_of_[node],
           .next_pair = untested_pair_with_cleared_node(node)});
    }
  }

  void explain_remaining_pairs() {
    std::vector<int> slow_paths;
    for (int index = 0; index < std::ssize(pairs_); ++index) {
      if (!is_unexplained_[index]) continue;
      const int left = pairs_[index].left;
      const int right = pairs_[index].right;
      if (is_cleared(left) && is_cleared(right)) {
        slow_paths.push_back(index);
      } else if (is_cleared(left) || is_cleared(right)) {
        add_slow_node(is_cleared(left) ? right : left, {index});
      } else {
        add({.cause = Cause::ambiguous,
             .nodes = {left, right},
             .pairs = {index},
             .next_pair = untested_pair_with_cleared_node(left)});
      }
    }
    if (slow_paths.empty()) return;
    const NodePair& first = pairs_[slow_paths.front()];
    add({.cause = Cause::slow_paths,
         .nodes = most_frequent_nodes(slow_paths),
         .pairs = slow_paths,
         .next_pair = std::array{first.left, first.right}});
  }

  /// Returns no nodes if none is in more than one of the pairs.
  [[nodiscard]] std::vector<int> most_frequent_nodes(std::span<const int> pairs) const {
    std::map<int, int> counts;
    int highest = 0;
    for (const int pair : pairs) {
      for (const int node : {pairs_[pair].left, pairs_[pair].right})
        highest = std::max(highest, ++counts[node]);
    }
    std::vector<int> nodes;
    for (const auto& [node, count] : counts) {
      if (count == highest && count > 1) nodes.push_back(node);
    }
    return nodes;
  }

  void add(Pattern pattern) {
    for (const int pair : pattern.pairs) is_unexplained_[pair] = false;
    patterns_.push_back(std::move(pattern));
  }

  const std::vector<TestedNode>& nodes_;
  const std::vector<NodePair>& pairs_;
  std::vector<std::vector<int>> pairs_of_;  // Each node's pairs are sorted by partner.
  std::vector<bool> is_unexplained_;        // This marks the slow pairs that no pattern has yet.
  std::vector<int> cleared_nodes_;          // The node with the fewest bad pairs comes first.
  std::vector<Pattern> patterns_;
};

}  // namespace

std::vector<Pattern> find_patterns(const PairGraph& graph) { return PatternFinder(graph).find(); }

}  // namespace ringway::explain::pairs
