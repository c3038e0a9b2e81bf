// Finds the ranks that disagree on which call comes next. That proves a fault, but not whose fault
// it is. So only a side that is smaller than the others is blamed.
#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "explain/hangs/faults.hpp"

namespace ringway::explain::hangs {
namespace {

/// After one skipped call, all later calls may differ. The first few of them are enough.
constexpr std::size_t kMaxMismatchesTried = 16;
/// These limits bound the time that the search for cycles takes.
constexpr std::size_t kMaxCycles = 64;
constexpr std::size_t kMaxSearchSteps = 2'000'000;

bool is_same_call(const Call& left, const Call& right) {
  return left.kind && right.kind && !left.conflicts_with(right);
}

/// Returns true if `peer` has made the call `own` right after a call like `other`. The rank that
/// made `own` in the place of `other` has then skipped a call.
bool follows(const Call& own, const Call& other, const Rank& peer) {
  const Call* previous = nullptr;
  for (const Call& call : peer.calls) {
    if (call.group != other.group || call.is_message()) continue;
    if (previous != nullptr && is_same_call(*previous, other) && is_same_call(call, own))
      return true;
    previous = &call;
  }
  return false;
}

/// Returns true if, in the second half of its record, the rank has followed some call by another
/// call than ever before.
bool has_changed_its_order(const Rank& rank) {
  using Key = std::tuple<int, std::optional<Collective>, std::int64_t, const std::string*, int>;
  const auto key = [&](std::size_t at) {
    const Call& call = rank.calls[at];
    return Key{call.group, call.kind, call.elements, call.type, call.peer};
  };
  std::map<Key, std::set<Key>> successors;
  for (std::size_t at = 1; at < rank.calls.size(); ++at) {
    std::set<Key>& known = successors[key(at - 1)];
    if (known.insert(key(at)).second && known.size() > 1 && 2 * at >= rank.calls.size())
      return true;
  }
  return false;
}

/// Training repeats one step, so the rank that alone departs from its earlier steps stands out.
std::optional<int> only_rank_that_changed(const Job& job) {
  std::optional<int> found;
  for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
    if (!has_changed_its_order(job.ranks[rank])) continue;
    if (found) return std::nullopt;
    found = rank;
  }
  return found;
}

void note_likeliest(std::optional<int> changed, Fault& fault) {
  if (!fault.is_certain && changed && std::ranges::binary_search(fault.ranks, *changed))
    fault.likeliest = changed;
}

std::size_t ranks_in(const std::vector<Side>& sides) {
  std::size_t ranks = 0;
  for (const Side& side : sides) ranks += side.ranks.size();
  return ranks;
}

Fault judge_mismatch(const Job& job, std::vector<Side> sides) {
  std::ranges::stable_sort(sides, std::greater{},
                           [](const Side& side) { return side.ranks.size(); });
  const Side& largest = sides.front();
  Fault fault{Cause::mismatch, {}, 2 * largest.ranks.size() > ranks_in(sides)};
  for (const Side& side : std::span{sides}.subspan(fault.is_certain ? 1 : 0))
    fault.ranks.insert(fault.ranks.end(), side.ranks.begin(), side.ranks.end());
  std::ranges::sort(fault.ranks);
  if (!fault.is_certain) {
    fault.cause = Cause::even_mismatch;
  } else if (follows(*sides[1].call, *largest.call, job.ranks[largest.ranks.front()])) {
    fault.cause = Cause::skipped_call;
  }
  fault.sides = std::move(sides);
  return fault;
}

/// The vertices are waits. An edge has the ranks that one wait needs, and that another one holds.
using Edges = std::map<int, std::map<int, std::vector<int>>>;

Edges edges_between_waits(const WaitGraph& graph, const std::vector<bool>& is_explained) {
  Edges edges;
  for (int from = 0; const Wait& wait : graph.waits()) {
    for (const std::vector<int>* needed : {&wait.absent, &wait.queued}) {
      for (const int rank : *needed) {
        if (!is_explained[rank] && graph.is_waiting(rank))
          edges[from][graph.blocking(rank).wait].push_back(rank);
      }
    }
    ++from;
  }
  return edges;
}

/// Returns the waits of the shortest cycle through `start` that has at most `longest` waits.
std::vector<int> cycle_through(int start, const Edges& edges, std::size_t longest,
                               std::size_t& steps) {
  std::map<int, std::pair<int, std::size_t>> reached{{start, {kUnknown, 1}}};  // From, and depth.
  for (std::deque<int> queue{start}; !queue.empty(); queue.pop_front()) {
    const auto out = edges.find(queue.front());
    if (out == edges.end()) continue;
    if (out->second.contains(start)) {
      std::vector<int> cycle;
      for (int wait = out->first; wait != kUnknown; wait = reached[wait].first)
        cycle.push_back(wait);
      std::ranges::reverse(cycle);
      return cycle;
    }
    const std::size_t depth = reached[out->first].second;
    if (depth >= longest) continue;
    steps += out->second.size();
    for (const auto& [next, ranks] : out->second) {
      if (reached.try_emplace(next, out->first, depth + 1).second) queue.push_back(next);
    }
  }
  return {};
}

/// The shortest cycle is the one with the fewest innocent ranks.
std::vector<int> shortest_cycle(const Edges& edges) {
  std::size_t steps = 0;
  for (std::size_t longest = 2; longest < 2 * edges.size(); longest *= 2) {
    std::vector<int> best;
    for (const auto& [start, out] : edges) {
      std::vector<int> cycle =
          cycle_through(start, edges, best.empty() ? longest : best.size() - 1, steps);
      if (!cycle.empty() && (best.empty() || cycle.size() < best.size())) best = std::move(cycle);
      if (best.size() == 2 || steps > kMaxSearchSteps) return best;
    }
    if (!best.empty()) return best;
  }
  return {};
}

/// If all ranks made their calls in one order, there would be no cycle. So on some edge, all ranks
/// are out of order. With one guilty rank, that edge has only this rank.
Fault judge_cycle(const WaitGraph& graph, const Edges& edges, const std::vector<int>& cycle) {
  Fault fault{Cause::even_cycle, {}};
  bool are_waits_certain = true;
  for (std::size_t at = 0; at < cycle.size(); ++at) {
    const int next = cycle[(at + 1) % cycle.size()];
    fault.sides.push_back({graph.waits()[next].call, edges.at(cycle[at]).at(next)});
    std::ranges::sort(fault.sides.back().ranks);
    for (const int rank : fault.sides.back().ranks)
      are_waits_certain &= graph.blocking(rank).is_certain;
  }
  const auto size = [](const Side& side) { return side.ranks.size(); };
  std::ranges::rotate(fault.sides, std::ranges::min_element(fault.sides, {}, size));
  const std::size_t fewest = size(fault.sides.front());
  fault.is_certain = are_waits_certain && std::ranges::count(fault.sides, fewest, size) == 1;
  if (fault.is_certain) fault.cause = Cause::cycle;
  for (const Side& side : fault.sides) {
    if (size(side) == fewest || !are_waits_certain)
      fault.ranks.insert(fault.ranks.end(), side.ranks.begin(), side.ranks.end());
  }
  std::ranges::sort(fault.ranks);
  return fault;
}

/// The likeliest rank is blamed only if it is also outnumbered in the call that it has missed.
void settle_by_history(const Job& job, const WaitGraph& graph, Fault& fault) {
  if (fault.is_certain) return;
  note_likeliest(only_rank_that_changed(job), fault);
  if (!fault.likeliest) return;
  const std::vector<int> alone{*fault.likeliest};
  const auto own = std::ranges::find(fault.sides, alone, &Side::ranks);
  if (own == fault.sides.end()) return;
  std::ranges::rotate(fault.sides, own);
  const Wait& missed = graph.waits()[graph.blocking(fault.sides.back().ranks.front()).wait];
  if (missed.ranks.size() > 1) fault = {Cause::cycle, alone, true, std::move(fault.sides)};
}

}  // namespace

std::vector<Fault> find_mismatches(const Job& job) {
  std::vector<std::unordered_map<std::int64_t, const Call*>> first_calls(job.groups.size());
  std::vector<std::map<std::int64_t, std::vector<Side>>> differing(job.groups.size());
  for (const Rank& rank : job.ranks) {
    for (const Call& call : rank.calls) {
      if (call.sequence == 0 || !call.kind) continue;
      const Call* const first =
          first_calls[call.group].try_emplace(call.sequence, &call).first->second;
      if (!first->conflicts_with(call)) continue;
      auto& numbers = differing[call.group];
      numbers.try_emplace(call.sequence);
      if (numbers.size() > kMaxMismatchesTried) numbers.erase(std::prev(numbers.end()));
    }
  }
  for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
    for (const Call& call : job.ranks[rank].calls) {
      const auto found = differing[call.group].find(call.sequence);
      if (found == differing[call.group].end() || !call.kind) continue;
      std::vector<Side>& sides = found->second;
      const auto side = std::ranges::find_if(
          sides, [&](const Side& some) { return !some.call->conflicts_with(call); });
      std::vector<int>& ranks =
          side != sides.end() ? side->ranks : sides.emplace_back(Side{&call, {}}).ranks;
      if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }
  }

  // The records may begin at different calls, so the earliest mismatch can have too few witnesses.
  std::vector<Fault> faults;
  for (const auto& numbers : differing) {
    const auto best = std::ranges::max_element(
        numbers, {}, [](const auto& entry) { return ranks_in(entry.second); });
    if (best != numbers.end() && best->second.size() > 1)
      faults.push_back(judge_mismatch(job, best->second));
  }
  if (!faults.empty()) note_likeliest(only_rank_that_changed(job), faults.front());
  return faults;
}

std::vector<Fault> find_cycles(const Job& job, const WaitGraph& graph,
                               std::vector<bool> is_explained) {
  std::vector<Fault> faults;
  while (faults.size() < kMaxCycles) {
    const Edges edges = edges_between_waits(graph, is_explained);
    const std::vector<int> cycle = shortest_cycle(edges);
    if (cycle.empty()) break;
    faults.push_back(judge_cycle(graph, edges, cycle));
    if (faults.size() == 1) settle_by_history(job, graph, faults.back());
    for (const int rank : faults.back().ranks) is_explained[rank] = true;
  }
  return faults;
}

}  // namespace ringway::explain::hangs
