#include "explain/pairs/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/union_find.hpp"

namespace ringway::explain {
namespace {

using State = NodePair::State;
using Kind = PairFinding::Kind;

/// A node or a boundary is slow if this share of its pairs is; a few may have been lucky.
constexpr double kNearlyAll = 0.75;
/// How often chance may single out a sound node.
constexpr double kFalseAlarms = 0.05;
/// Two nodes are compared on so many of their partners.
constexpr std::size_t kWitnesses = 24;

void collect_pairs(PairDiagnosis& diagnosis) {
  const PairTable& table = *diagnosis.table;
  std::map<std::string, std::string> spellings;
  for (const PairResult& result : table.results) {
    for (const std::string* name : {&result.left, &result.right})
      spellings.try_emplace(lower_case(*name), *name);
  }
  std::vector<std::string> keys;
  keys.reserve(spellings.size());
  for (const auto& [key, name] : spellings) keys.push_back(key);
  std::ranges::sort(keys, is_naturally_before);
  std::map<std::string, int> index;
  for (const std::string& key : keys) {
    index[key] = static_cast<int>(diagnosis.nodes.size());
    diagnosis.nodes.push_back({printable(spellings[key], 255)});
  }

  std::map<std::pair<int, int>, std::array<std::vector<double>, 2>> speeds;  // By direction.
  for (const auto& [left, right, value] : table.results) {
    const int from = index[lower_case(left)];
    const int to = index[lower_case(right)];
    if (from == to) continue;
    std::vector<double>& runs = speeds[std::minmax(from, to)].at(from < to ? 0 : 1);
    if (std::isnormal(value) && value > 0) runs.push_back(table.is_time ? -value : value);
  }
  for (auto& [ends, directions] : speeds) {
    NodePair pair{ends.first, ends.second, INFINITY, State::failed};
    for (std::vector<double>& runs : directions) {
      if (runs.empty()) continue;
      std::ranges::sort(runs);
      pair = {pair.left, pair.right, std::min(pair.value, runs[(runs.size() - 1) / 2])};
    }
    pair.value = pair.state == State::failed ? 0 : std::abs(pair.value);
    diagnosis.pairs.push_back(pair);
  }
}

/// The median of the pairs near the best, since most may be slow. Among many, the very best may be
/// a slip.
double usual_value(const PairDiagnosis& diagnosis) {
  const bool is_time = diagnosis.table->is_time;
  std::vector<double> values;
  for (const NodePair& pair : diagnosis.pairs) {
    if (pair.state != State::failed) values.push_back(pair.value);
  }
  if (values.empty()) return 0;
  std::ranges::sort(values);
  if (!is_time) std::ranges::reverse(values);
  const double best = values[values.size() < 10 ? 0 : 1 + (values.size() / 500)];
  const auto near = std::ranges::count_if(values, [&](double value) {
    return (is_time ? best / value : value / best) >= kSlowFraction;
  });
  return values[(near - 1) / 2];
}

/// The chance of at least `hits` in `tries`.
double tail_chance(int hits, int tries, double chance) {
  if (chance <= 0) return 0;
  if (chance >= 1) return 1;
  double sum = 0;
  double log_term = tries * std::log1p(-chance);
  for (int count = 0; count <= tries; ++count) {
    if (count >= hits) sum += std::exp(log_term);
    log_term += std::log((tries - count) * chance / ((count + 1) * (1 - chance)));
  }
  return sum;
}

class PairAnalyser {
 public:
  explicit PairAnalyser(PairDiagnosis& diagnosis)
      : nodes_(diagnosis.nodes),
        pairs_(diagnosis.pairs),
        findings_(diagnosis.findings),
        pairs_of_(nodes_.size()),
        is_open_(pairs_.size()),
        by_soundness_(nodes_.size()) {
    for (int index = 0; const NodePair& pair : pairs_) {
      pairs_of_[pair.left].push_back(index);
      pairs_of_[pair.right].push_back(index);
      is_open_[index++] = pair.state == State::slow;
    }
    std::iota(by_soundness_.begin(), by_soundness_.end(), 0);
    std::erase_if(by_soundness_, [&](int node) { return nodes_[node].fast == 0; });
    std::ranges::stable_sort(by_soundness_, {}, [&](int node) {
      return std::pair{nodes_[node].slow + nodes_[node].failed, -nodes_[node].fast};
    });
  }

  /// Groups come first, because a small one looks like a few slow nodes.
  void run() {
    find_groups();
    find_nodes();
    find_failing_nodes();
    explain_the_rest();
  }

 private:
  [[nodiscard]] int partner(int pair, int node) const {
    return pairs_[pair].left + pairs_[pair].right - node;
  }

  /// Null if it was not run. A node's pairs are in the order of its partners.
  [[nodiscard]] const NodePair* between(int node, int other) const {
    const std::vector<int>& own = pairs_of_[node];
    const auto found =
        std::ranges::lower_bound(own, other, {}, [&](int it) { return partner(it, node); });
    return found != own.end() && partner(*found, node) == other ? &pairs_[*found] : nullptr;
  }

  [[nodiscard]] std::optional<std::pair<int, int>> with_sound_node(int node) const {
    const auto sound = std::ranges::find_if(
        by_soundness_, [&](int other) { return other != node && between(node, other) == nullptr; });
    if (sound == by_soundness_.end()) return std::nullopt;
    return std::pair{node, *sound};
  }

  /// Whether the same partners are slow for both, so that one lucky pair does not join two groups.
  [[nodiscard]] bool fare_alike(int node, int other) const {
    const std::vector<int>& own = pairs_of_[node];
    double compared = 0;
    double agreed = 0;
    for (std::size_t at = 0; at < own.size(); at += 1 + (own.size() / kWitnesses)) {
      const NodePair* const theirs = between(other, partner(own[at], node));
      const State state = pairs_[own[at]].state;
      if (theirs == nullptr || theirs->state == State::failed || state == State::failed) continue;
      ++compared;
      agreed += theirs->state == state ? 1 : 0;
    }
    return agreed >= kNearlyAll * compared;
  }

  void find_groups() {
    if (std::ranges::count(is_open_, true) < 2) return;
    UnionFind sets(nodes_.size());
    for (const auto& [left, right, value, state] : pairs_) {
      if (state == State::fast && sets.find(left) != sets.find(right) && fare_alike(left, right))
        sets.join(left, right);
    }
    std::map<std::pair<int, int>, std::vector<int>> boundaries;
    for (int index = 0; index < std::ssize(pairs_); ++index) {
      const std::pair<int, int> sides =
          std::minmax({sets.find(pairs_[index].left), sets.find(pairs_[index].right)});
      if (sides.first != sides.second && pairs_[index].state != State::failed)
        boundaries[sides].push_back(index);
    }
    PairFinding finding{Kind::groups, {}, {}};
    std::set<int> roots;
    for (auto& [sides, crossing] : boundaries) {
      const auto all = static_cast<double>(crossing.size());
      std::erase_if(crossing, [&](int pair) { return !is_open_[pair]; });
      std::map<int, std::set<int>> ends;
      for (const int pair : crossing) {
        for (const int node : {pairs_[pair].left, pairs_[pair].right})
          ends[sets.find(node)].insert(node);
      }
      if (static_cast<double>(crossing.size()) < kNearlyAll * all || ends[sides.first].size() < 2 ||
          ends[sides.second].size() < 2) {
        continue;
      }
      roots.insert({sides.first, sides.second});
      finding.pairs.insert(finding.pairs.end(), crossing.begin(), crossing.end());
    }
    if (roots.empty()) return;
    std::map<int, std::vector<int>> members;
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (roots.contains(sets.find(node))) members[sets.find(node)].push_back(node);
    }
    for (auto& [root, group] : members) finding.groups.push_back(std::move(group));
    std::ranges::sort(finding.groups);
    finding.next = untried_between(finding.groups[0], finding.groups[1]);
    add(std::move(finding));
  }

  [[nodiscard]] std::optional<std::pair<int, int>> untried_between(
      const std::vector<int>& some, const std::vector<int>& others) const {
    for (const int node : some) {
      for (const int other : others) {
        if (between(node, other) == nullptr) return std::pair{node, other};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<int> open_pairs_of(int node) const {
    std::vector<int> open;
    std::ranges::copy_if(pairs_of_[node], std::back_inserter(open),
                         [&](int it) { return is_open_[it]; });
    return open;
  }

  /// The node in the most slow pairs that are still open, as long as its fast pairs do not clear
  /// it.
  void find_nodes() {
    auto slow = static_cast<double>(std::ranges::count(is_open_, true));
    const auto fast =
        static_cast<double>(std::ranges::count(pairs_, State::fast, &NodePair::state));
    std::set<std::pair<int, int>> queue;  // Less the open pairs that a node last had, and the node.
    for (int node = 0; node < std::ssize(nodes_); ++node) queue.emplace(-nodes_[node].slow, node);
    while (!queue.empty() && -queue.begin()->first >= 2) {
      const auto [last_count, node] = queue.extract(queue.begin()).value();
      std::vector<int> open = open_pairs_of(node);
      const auto count = static_cast<int>(open.size());
      if (count < -last_count) {
        queue.emplace(-count, node);
        continue;
      }
      const int tries = count + nodes_[node].fast;
      // As if one more of the other pairs were slow, since none at all does not make it impossible.
      const double elsewhere = (slow - count + 1) / (slow + fast - tries + 2);
      const bool is_odd =
          count >= 3 &&
          tail_chance(count, tries, elsewhere) * static_cast<double>(nodes_.size()) < kFalseAlarms;
      if (count < kNearlyAll * tries && !is_odd) continue;
      slow -= count;
      blame(node, std::move(open));
    }
  }

  void blame(int node, std::vector<int> open) {
    PairFinding finding{Kind::node, {node}, std::move(open)};
    for (const int pair : finding.pairs) {
      if (nodes_[partner(pair, node)].fast == 0) finding.doubted.push_back(partner(pair, node));
    }
    if (finding.pairs.size() < finding.doubted.size() + 2) finding.next = with_sound_node(node);
    add(std::move(finding));
  }

  void find_failing_nodes() {
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (nodes_[node].failed >= 2 && nodes_[node].fast + nodes_[node].slow == 0 &&
          !by_soundness_.empty())
        add({.kind = Kind::failing_node,
             .nodes = {node},
             .pairs = pairs_of_[node],
             .next = with_sound_node(node)});
    }
  }

  void explain_the_rest() {
    PairFinding paths{Kind::paths, {}, {}};
    for (int index = 0; index < std::ssize(pairs_); ++index) {
      if (!is_open_[index]) continue;
      const int left = pairs_[index].left;
      const int right = pairs_[index].right;
      if (nodes_[left].fast > 0 && nodes_[right].fast > 0) {
        paths.pairs.push_back(index);
      } else if (nodes_[left].fast + nodes_[right].fast > 0) {
        blame(nodes_[left].fast == 0 ? left : right, {index});
      } else {
        add({.kind = Kind::either,
             .nodes = {left, right},
             .pairs = {index},
             .next = with_sound_node(left)});
      }
    }
    if (paths.pairs.empty()) return;
    std::map<int, int> counts;
    for (const int pair : paths.pairs) {
      ++counts[pairs_[pair].left];
      ++counts[pairs_[pair].right];
    }
    const int most =
        std::ranges::max_element(counts, {}, [](auto it) { return it.second; })->second;
    for (const auto& [node, count] : counts) {
      if (count == most && most > 1) paths.nodes.push_back(node);
    }
    paths.next = {pairs_[paths.pairs.front()].left, pairs_[paths.pairs.front()].right};
    add(std::move(paths));
  }

  void add(PairFinding finding) {
    for (const int pair : finding.pairs) is_open_[pair] = false;
    findings_.push_back(std::move(finding));
  }

  const std::vector<PairNode>& nodes_;
  const std::vector<NodePair>& pairs_;
  std::vector<PairFinding>& findings_;
  std::vector<std::vector<int>> pairs_of_;
  std::vector<bool> is_open_;      // By pair: slow, and not yet explained.
  std::vector<int> by_soundness_;  // The nodes with a fast pair.
};

}  // namespace

double PairDiagnosis::share(const NodePair& pair) const {
  if (pair.state == State::failed) return 0;
  return table->is_time ? usual / pair.value : pair.value / usual;
}

std::vector<int> PairDiagnosis::pairs_that_are(State state) const {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(pairs); ++index) {
    if (pairs[index].state == state) found.push_back(index);
  }
  return found;
}

PairDiagnosis diagnose(const PairTable& table) {
  PairDiagnosis diagnosis{.table = &table, .nodes = {}, .pairs = {}, .findings = {}};
  collect_pairs(diagnosis);
  diagnosis.usual = usual_value(diagnosis);
  for (NodePair& pair : diagnosis.pairs) {
    if (pair.state == State::fast && diagnosis.share(pair) < kSlowFraction)
      pair.state = State::slow;
    for (const int node : {pair.left, pair.right}) {
      PairNode& it = diagnosis.nodes[node];
      ++*std::array{&it.fast, &it.slow, &it.failed}.at(static_cast<std::size_t>(pair.state));
    }
  }
  PairAnalyser(diagnosis).run();
  if (!diagnosis.pairs_that_are(State::slow).empty()) {
    diagnosis.verdict = Verdict::slow;
  } else if (diagnosis.pairs.size() > 1 && diagnosis.pairs_that_are(State::failed).empty()) {
    diagnosis.verdict = Verdict::healthy;
  }
  return diagnosis;
}

}  // namespace ringway::explain
