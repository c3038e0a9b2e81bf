#include "plan/planner.hpp"

#include <algorithm>
#include <optional>

#include <ringway/error.hpp>

#include "plan/bound.hpp"
#include "plan/host_orders.hpp"
#include "schedule/pattern.hpp"

namespace ringway::plan {
namespace {

struct Candidate {
  HostOrder order;
  Result result;

  [[nodiscard]] double seconds() const { return result.outcome.seconds; }
};

class Search {
 public:
  Search(simulate::Network& network, const Job& job, const simulate::SimulationOptions& options)
      : network_(network),
        job_(job),
        options_(options),
        bound_(lower_bound(network.cluster(), job).seconds) {}

  /// Empty if some hosts that would have to talk cannot.
  std::optional<Candidate> attempt(Algorithm algorithm, const HostOrder& order) {
    job_.algorithm = algorithm;
    job_.order = order;
    try {
      Candidate made{order, run(network_, job_, options_)};
      work_ += made.result.outcome.work;
      return made;
    } catch (const Error&) {
      work_ += 100 * order.size();
      return std::nullopt;
    }
  }

  /// Swaps hosts and turns runs of leaves about, while that helps.
  void improve(Candidate& best, std::size_t effort) {
    limit_ = work_ + effort;
    // One attempt costs as much as the last did.
    if (best.result.outcome.work > effort) return;
    while (swap_hosts(best) || turn_leaves(best)) {
    }
  }

  bool replaces(Candidate& best, const HostOrder& order) {
    constexpr double kBetter = 0.999;
    std::optional<Candidate> other = attempt(best.result.algorithm, order);
    if (!other || other->seconds() >= kBetter * best.seconds()) return false;
    best = std::move(*other);
    return true;
  }

 private:
  [[nodiscard]] bool goes_on(const Candidate& best) const {
    return work_ < limit_ && best.seconds() > kMinGain * bound_;
  }
  [[nodiscard]] int first_movable() const { return has_root(job_.collective) ? 1 : 0; }

  /// It begins with the host whose link binds, if one does.
  bool swap_hosts(Candidate& best) {
    const simulate::Outcome& outcome = best.result.outcome;
    const int host =
        outcome.loads.empty() ? fabric::kNone : network_.host_of(outcome.loads.front().link);
    const int hosts = static_cast<int>(best.order.size());
    const auto start = std::ranges::find(best.order, host, &JobHost::host) - best.order.begin();
    for (int ahead = 0; ahead < hosts && goes_on(best); ++ahead) {
      for (int further = ahead + 1; further < hosts && goes_on(best); ++further) {
        const auto [left, right] =
            std::minmax({(start + ahead) % hosts, (start + further) % hosts});
        if (left < first_movable()) continue;
        HostOrder order = best.order;
        std::swap(order[left], order[right]);
        if (replaces(best, order)) return true;
      }
    }
    return false;
  }

  bool turn_leaves(Candidate& best) {
    const std::vector<int> starts = leaf_boundaries(network_, best.order);
    for (std::size_t first = first_movable(); first < starts.size() && goes_on(best); ++first) {
      for (std::size_t end = first + 2; end < starts.size() && goes_on(best); ++end) {
        HostOrder order = best.order;
        std::reverse(order.begin() + starts[first], order.begin() + starts[end]);
        if (replaces(best, order)) return true;
      }
    }
    return false;
  }

  simulate::Network& network_;
  Job job_;
  const simulate::SimulationOptions& options_;
  double bound_;
  std::size_t work_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace

Plan make_plan(simulate::Network& network, const Job& job,
               const simulate::SimulationOptions& options, std::size_t effort) {
  const Result given = run(network, job, options);
  std::vector<HostOrder> orders{grouped(network, job.order)};
  orders.push_back(toured(network, orders.front(), static_cast<double>(job.bytes) / job.ranks()));
  if (orders.back() == orders.front()) orders.pop_back();

  Search search(network, job, options);
  std::vector<Candidate> candidates{{job.order, given}};
  for (const HostOrder& order : orders) {
    if (order != job.order) search.replaces(candidates.front(), order);
  }
  for (const Algorithm algorithm : job.algorithm == Algorithm::automatic
                                       ? candidate_algorithms(network.cluster(), job)
                                       : std::vector<Algorithm>{}) {
    std::optional<Candidate> other =
        algorithm == given.algorithm ? std::nullopt : search.attempt(algorithm, orders.back());
    if (other) candidates.push_back(std::move(*other));
  }

  // A better order seldom makes up for more than this.
  constexpr double kHopeless = 3;
  const double fastest = std::ranges::min_element(candidates, {}, &Candidate::seconds)->seconds();
  const auto has_hope = [&](const Candidate& candidate) {
    return candidate.seconds() <= kHopeless * fastest;
  };
  const std::size_t share = effort / std::ranges::count_if(candidates, has_hope);

  Plan plan{given, given, job.order};
  for (Candidate& candidate : candidates) {
    if (has_hope(candidate)) search.improve(candidate, share);
    plan.attempts.push_back({candidate.result.algorithm, candidate.seconds()});
    if (kMinGain * candidate.seconds() >= plan.best.outcome.seconds) continue;
    plan.best = std::move(candidate.result);
    plan.order = std::move(candidate.order);
  }
  // Another way may be as fast in the order that the user has.
  if (plan.order != job.order && plan.best.algorithm != given.algorithm) {
    std::optional<Candidate> unmoved = search.attempt(plan.best.algorithm, job.order);
    if (unmoved && unmoved->seconds() < std::min(kMinGain * plan.best.outcome.seconds,
                                                 given.outcome.seconds / kMinGain)) {
      plan.best = std::move(unmoved->result);
      plan.order = job.order;
    }
  }
  std::ranges::stable_sort(plan.attempts, {}, &Plan::Attempt::seconds);
  return plan;
}

}  // namespace ringway::plan
