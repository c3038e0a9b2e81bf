#include "simulate/max_min_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace ringway::simulate {
namespace {

using fabric::kNone;

/// Unfairness below this is let stand, so that a change dies out before it has crossed the fabric.
constexpr double kTolerance = 1e-6;
constexpr double kRounding = 1e-9;

/// The loads if every flow ran as fast as it could alone.
std::vector<double> highest_loads(std::span<const double> capacities,
                                  std::span<const MaxMinSolver::Path> paths) {
  std::vector<double> loads(capacities.size());
  for (const MaxMinSolver::Path& path : paths) {
    double alone = std::numeric_limits<double>::infinity();
    for (const auto [link, share] : path.uses) alone = std::min(alone, capacities[link] / share);
    for (const auto [link, share] : path.uses) loads[link] += alone * share;
  }
  return loads;
}

}  // namespace

bool MaxMinSolver::Link::is_full() const { return load >= capacity * (1 - kTolerance); }

MaxMinSolver::MaxMinSolver(std::span<const double> capacities, std::span<const Path> paths) {
  const std::vector<double> highest = highest_loads(capacities, paths);
  for (const double capacity : capacities) links_.push_back({.capacity = capacity});
  for (const Path& path : paths) {
    Flow& flow = flows_.emplace_back(Flow{.weight = path.weight, .is_watched = path.is_watched});
    flow.first_tie = static_cast<int>(ties_.size());
    for (const auto [link, share] : path.uses) {
      if (highest[link] < capacities[link] * (1 - kTolerance)) continue;  // It never fills.
      ties_.push_back({link, kNone, share * path.weight});
      ++links_[link].end_user;
    }
    flow.end_tie = static_cast<int>(ties_.size());
  }
  for (int next = 0; Link & link : links_) {
    link.first_user = next;
    next += std::exchange(link.end_user, next);
  }
  users_.resize(ties_.size());
}

void MaxMinSolver::start(int index) {
  const Flow& flow = flows_[index];
  for (int at = flow.first_tie; at < flow.end_tie; ++at) {
    Link& link = links_[ties_[at].link];
    link.watched += flow.is_watched ? 1 : 0;
    ties_[at].place = link.end_user;
    users_[link.end_user++] = {index, at};
  }
  ++running_;
  open(index);
}

void MaxMinSolver::stop(Flow& flow) {
  --running_;
  lift(flow);
  for (const Tie& tie : ties(flow)) {
    Link& link = links_[tie.link];
    link.watched -= flow.is_watched ? 1 : 0;
    const User last = users_[tie.place] = users_[--link.end_user];
    ties_[last.tie].place = tie.place;
  }
}

std::span<const MaxMinSolver::Tie> MaxMinSolver::ties(const Flow& flow) const {
  return {ties_.data() + flow.first_tie, ties_.data() + flow.end_tie};
}

std::span<const MaxMinSolver::User> MaxMinSolver::users(const Link& link) const {
  return {users_.data() + link.first_user, users_.data() + link.end_user};
}

void MaxMinSolver::set_running(int flow, bool runs) {
  flows_[flow].should_run = runs;
  if (!std::exchange(flows_[flow].is_pending, true)) pending_.push_back(flow);
}

double MaxMinSolver::time_full(int link, double now) const {
  const Link& it = links_[link];
  return it.time_full + (it.was_full ? std::max(0.0, now - it.since) : 0);
}

/// Takes the flow's load off its links.
void MaxMinSolver::lift(Flow& flow) {
  for (const auto [index, place, load] : ties(flow)) {
    Link& link = links_[index];
    link.load -= load * flow.level;
    if (!std::exchange(link.is_touched, true)) touched_.push_back(index);
  }
  if (flow.bottleneck != kNone) --links_[flow.bottleneck].holds;
  flow.bottleneck = kNone;
  flow.level = 0;
}

void MaxMinSolver::open(int index) {
  flows_[index].is_open = true;
  open_.push_back(index);
}

void MaxMinSolver::freeze(Flow& flow, int bottleneck, double level) {
  flow.bottleneck = bottleneck;
  flow.level = level;
  ++links_[bottleneck].holds;
  ++links_[bottleneck].held;
  for (const auto [index, place, load] : ties(flow)) {
    Link& link = links_[index];
    link.load += load * level;
    link.unfrozen = link.unfrozen - load < load * kRounding ? 0 : link.unfrozen - load;
    link.highest = level;
  }
}

/// Raises all open flows together, and freezes those of each link that fills.
void MaxMinSolver::fill() {
  for (const int index : open_) lift(flows_[index]);
  for (const int index : touched_) {
    Link& link = links_[index];
    link.unfrozen = link.highest = 0;
    link.held = 0;
  }
  for (const int index : open_) {
    for (const auto [link, place, load] : ties(flows_[index])) links_[link].unfrozen += load;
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
    const Link& link = links_[index];
    if (link.unfrozen == 0) continue;
    const double level = link.level();
    if (level > earlier * (1 + kRounding)) {
      heap_.emplace_back(level, index);
      std::ranges::push_heap(heap_, kLowestFirst);
      continue;
    }
    for (const User user : users(link)) {
      Flow& flow = flows_[user.flow];
      if (!flow.is_open || flow.bottleneck != kNone) continue;
      freeze(flow, index, level);
      --left;
    }
  }
}

/// Opens the flows that get too much of this link, and those for which it is no bottleneck now.
void MaxMinSolver::open_wronged(int index) {
  const Link& link = links_[index];
  if (link.holds == 0) return;
  const bool is_full = link.is_full();
  const auto gets_too_much = [&](const Flow& flow) {
    return link.held > 0 && flow.level > link.highest * (1 + kTolerance);
  };
  const auto is_wronged = [&](const User& user) {
    const Flow& flow = flows_[user.flow];
    if (flow.is_open) return false;
    const bool could_rise = !is_full || flow.level < link.highest * (1 - kTolerance);
    return gets_too_much(flow) || (flow.bottleneck == index && could_rise);
  };
  if (std::ranges::none_of(users(link), is_wronged)) return;
  for (const User user : users(link)) {
    const Flow& flow = flows_[user.flow];
    if (!flow.is_open && (flow.bottleneck == index || gets_too_much(flow))) open(user.flow);
  }
}

/// Where changes reach much of the fabric, solving all of it once is quicker than following them.
bool MaxMinSolver::open_all_if_broad() {
  const std::size_t reach = std::max(changed_, open_.size());
  if (4 * reach < running_ || 256 * reach < flows_.size()) return false;
  for (int index = 0; index < std::ssize(flows_) && open_.size() < running_; ++index) {
    if (flows_[index].runs && !flows_[index].is_open) open(index);
  }
  return true;
}

std::span<const int> MaxMinSolver::settle(double now) {
  open_.clear();
  for (const int index : pending_) {
    Flow& flow = flows_[index];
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
    for (const int link : touched_) open_wronged(link);
    is_done = open_.size() == solved;
  }

  changed_ = 0;
  for (const int index : open_) {
    Flow& flow = flows_[index];
    flow.is_open = false;
    const double before = std::exchange(flow.settled_level, flow.level);
    changed_ += std::abs(flow.level - before) > kTolerance * before ? 1 : 0;
  }
  for (const int index : touched_) {
    Link& link = links_[index];
    link.time_full = time_full(index, now);
    link.since = now;
    link.was_full = link.watched > 0 && link.is_full();
    link.is_touched = false;
  }
  touched_.clear();
  return open_;
}

}  // namespace ringway::simulate
