#include "simulate/max_min_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace ringway::simulate {
namespace {

using fabric::kNone;

/// Less unfairness than this is accepted, so that a change dies out before it has crossed the whole
/// fabric.
constexpr double kTolerance = 1e-6;
constexpr double kRounding = 1e-9;

/// Returns the load of each link if every flow ran as fast as it could alone.
std::vector<double> highest_loads(std::span<const double> capacities,
                                  std::span<const MaxMinSolver::FlowSpec> specs) {
  std::vector<double> loads(capacities.size());
  for (const MaxMinSolver::FlowSpec& spec : specs) {
    double alone = std::numeric_limits<double>::infinity();
    for (const auto [link, fraction] : spec.uses)
      alone = std::min(alone, capacities[link] / fraction);
    for (const auto [link, fraction] : spec.uses) loads[link] += alone * fraction;
  }
  return loads;
}

}  // namespace

bool MaxMinSolver::LinkState::is_full() const { return load >= capacity * (1 - kTolerance); }

MaxMinSolver::MaxMinSolver(std::span<const double> capacities, std::span<const FlowSpec> specs) {
  const std::vector<double> highest = highest_loads(capacities, specs);
  for (const double capacity : capacities) links_.push_back({.capacity = capacity});
  for (const FlowSpec& spec : specs) {
    FlowState& flow =
        flows_.emplace_back(FlowState{.weight = spec.weight, .is_foreground = spec.is_foreground});
    flow.first_crossing = static_cast<int>(crossings_.size());
    for (const auto [link, fraction] : spec.uses) {
      // The link never fills.
      if (highest[link] < capacities[link] * (1 - kTolerance)) continue;
      crossings_.push_back({link, kNone, fraction * spec.weight});
      ++links_[link].end_user;
    }
    flow.end_crossing = static_cast<int>(crossings_.size());
  }
  for (int next = 0; LinkState & link : links_) {
    link.first_user = next;
    next += std::exchange(link.end_user, next);
  }
  users_.resize(crossings_.size());
}

void MaxMinSolver::start(int index) {
  const FlowState& flow = flows_[index];
  for (int at = flow.first_crossing; at < flow.end_crossing; ++at) {
    LinkState& link = links_[crossings_[at].link];
    link.foreground_flows += flow.is_foreground ? 1 : 0;
    crossings_[at].place = link.end_user;
    users_[link.end_user++] = {index, at};
  }
  ++running_;
  open(index);
}

void MaxMinSolver::stop(FlowState& flow) {
  --running_;
  remove_load(flow);
  for (const Crossing& crossing : crossings(flow)) {
    LinkState& link = links_[crossing.link];
    link.foreground_flows -= flow.is_foreground ? 1 : 0;
    const RunningFlow last = users_[crossing.place] = users_[--link.end_user];
    crossings_[last.crossing].place = crossing.place;
  }
}

std::span<const MaxMinSolver::Crossing> MaxMinSolver::crossings(const FlowState& flow) const {
  return {crossings_.data() + flow.first_crossing, crossings_.data() + flow.end_crossing};
}

std::span<const MaxMinSolver::RunningFlow> MaxMinSolver::users(const LinkState& link) const {
  return {users_.data() + link.first_user, users_.data() + link.end_user};
}

void MaxMinSolver::set_running(int flow, bool runs) {
  flows_[flow].should_run = runs;
  if (!std::exchange(flows_[flow].is_pending, true)) pending_.push_back(flow);
}

double MaxMinSolver::time_full(int link, double now) const {
  const LinkState& state = links_[link];
  return state.time_full + (state.was_full ? std::max(0.0, now - state.since) : 0);
}

void MaxMinSolver::remove_load(FlowState& flow) {
  for (const auto [index, place, load] : crossings(flow)) {
    LinkState& link = links_[index];
    link.load -= load * flow.level;
    if (!std::exchange(link.is_touched, true)) touched_.push_back(index);
  }
  if (flow.bottleneck != kNone) --links_[flow.bottleneck].bottlenecked;
  flow.bottleneck = kNone;
  flow.level = 0;
}

void MaxMinSolver::open(int index) {
  flows_[index].is_open = true;
  open_.push_back(index);
}

void MaxMinSolver::freeze(FlowState& flow, int bottleneck, double level) {
  flow.bottleneck = bottleneck;
  flow.level = level;
  ++links_[bottleneck].bottlenecked;
  ++links_[bottleneck].frozen_here;
  for (const auto [index, place, load] : crossings(flow)) {
    LinkState& link = links_[index];
    link.load += load * level;
    link.unfrozen = link.unfrozen - load < load * kRounding ? 0 : link.unfrozen - load;
    link.highest = level;
  }
}

/// This is progressive filling: all open flows rise together, and when a link fills, its flows are
/// frozen.
void MaxMinSolver::fill() {
  for (const int index : open_) remove_load(flows_[index]);
  for (const int index : touched_) {
    LinkState& link = links_[index];
    link.unfrozen = link.highest = 0;
    link.frozen_here = 0;
  }
  for (const int index : open_) {
    for (const auto [link, place, load] : crossings(flows_[index])) links_[link].unfrozen += load;
  }
  heap_.clear();
  for (const int index : touched_) {
    if (links_[index].unfrozen > 0) heap_.emplace_back(links_[index].level(), index);
  }
  constexpr auto kLowestFirst = [](const auto& left, const auto& right) {
    return left.first > right.first;
  };
  std::ranges::make_heap(heap_, kLowestFirst);
  for (std::size_t left = open_.size(); left > 0 && !heap_.empty();) {
    std::ranges::pop_heap(heap_, kLowestFirst);
    const auto [earlier, index] = heap_.back();
    heap_.pop_back();
    const LinkState& link = links_[index];
    if (link.unfrozen == 0) continue;
    const double level = link.level();
    if (level > earlier * (1 + kRounding)) {
      heap_.emplace_back(level, index);
      std::ranges::push_heap(heap_, kLowestFirst);
      continue;
    }
    for (const RunningFlow user : users(link)) {
      FlowState& flow = flows_[user.flow];
      if (!flow.is_open || flow.bottleneck != kNone) continue;
      freeze(flow, index, level);
      --left;
    }
  }
}

/// Opens the flows that get too much of this link, and those whose bottleneck it no longer is.
void MaxMinSolver::open_unfair_flows(int index) {
  const LinkState& link = links_[index];
  if (link.bottlenecked == 0) return;
  const bool is_full = link.is_full();
  const auto gets_too_much = [&](const FlowState& flow) {
    return link.frozen_here > 0 && flow.level > link.highest * (1 + kTolerance);
  };
  const auto is_unfair = [&](const RunningFlow& user) {
    const FlowState& flow = flows_[user.flow];
    if (flow.is_open) return false;
    const bool could_rise = !is_full || flow.level < link.highest * (1 - kTolerance);
    return gets_too_much(flow) || (flow.bottleneck == index && could_rise);
  };
  if (std::ranges::none_of(users(link), is_unfair)) return;
  for (const RunningFlow user : users(link)) {
    const FlowState& flow = flows_[user.flow];
    if (!flow.is_open && (flow.bottleneck == index || gets_too_much(flow))) open(user.flow);
  }
}

/// If changes reach many of the flows, solving all flows once is faster than following the changes.
/// Returns whether it opened all flows.
bool MaxMinSolver::open_all_if_broad() {
  // "Many" is one in 4 of the running flows, and one in 256 of all flows, which the loop must scan.
  constexpr std::size_t kRunningPerChange = 4;
  constexpr std::size_t kFlowsPerChange = 256;
  const std::size_t reach = std::max(changed_, open_.size());
  if (kRunningPerChange * reach < running_ || kFlowsPerChange * reach < flows_.size()) return false;
  for (int index = 0; index < std::ssize(flows_) && open_.size() < running_; ++index) {
    if (flows_[index].runs && !flows_[index].is_open) open(index);
  }
  return true;
}

std::span<const int> MaxMinSolver::settle(double now) {
  open_.clear();
  for (const int index : pending_) {
    FlowState& flow = flows_[index];
    flow.is_pending = false;
    if (std::exchange(flow.runs, flow.should_run) == flow.should_run) continue;
    flow.runs ? start(index) : stop(flow);
  }
  pending_.clear();

  for (bool is_done = false; !is_done;) {
    const bool has_all = open_all_if_broad();
    const std::size_t solved = open_.size();
    fill();
    work_ += solved;
    if (has_all) break;
    for (const int link : touched_) open_unfair_flows(link);
    is_done = open_.size() == solved;
  }

  changed_ = 0;
  for (const int index : open_) {
    FlowState& flow = flows_[index];
    flow.is_open = false;
    const double before = std::exchange(flow.settled_level, flow.level);
    changed_ += std::abs(flow.level - before) > kTolerance * before ? 1 : 0;
  }
  for (const int index : touched_) {
    LinkState& link = links_[index];
    link.time_full = time_full(index, now);
    link.since = now;
    link.was_full = link.foreground_flows > 0 && link.is_full();
    link.is_touched = false;
  }
  touched_.clear();
  return open_;
}

}  // namespace ringway::simulate
