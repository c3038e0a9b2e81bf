// Keeps the rates of flows max-min fair while flows start and stop.
//
// Rates are max-min fair exactly if each flow has a *bottleneck*: a full link on which no other
// flow gets more. After a change, the solver *opens* only the flows that have lost their
// bottlenecks, and solves them by progressive filling while the others keep their rates. That may
// cost more flows their bottlenecks, so it repeats until every flow has one.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "fabric/intra_host.hpp"

namespace ringway::simulate {

class MaxMinSolver {
 public:
  struct FlowSpec {
    std::span<const fabric::LinkUse> uses;  ///< A flow uses at least one link.
    double weight = 1;  ///< The flow gets as much as this many flows of weight 1.
    bool is_foreground = true;
  };

  /// All flows begin stopped.
  MaxMinSolver(std::span<const double> capacities, std::span<const FlowSpec> specs);

  /// The change takes effect at the next `settle`.
  void set_running(int flow, bool runs);
  [[nodiscard]] bool is_settled() const { return pending_.empty(); }
  /// Applies the starts and stops at the time `now`, and returns the flows whose rates were
  /// computed again.
  std::span<const int> settle(double now);
  /// Returns how many rates have been computed so far.
  [[nodiscard]] std::size_t work() const { return work_; }

  /// Returns 0 for a flow that was not running at the last `settle`.
  [[nodiscard]] double rate(int flow) const { return flows_[flow].level * flows_[flow].weight; }
  /// Returns how long the link has been full while a foreground flow used it.
  [[nodiscard]] double time_full(int link, double now) const;

 private:
  /// One flow's use of one link. At a level of 1, the flow takes `load` of the link's capacity.
  struct Crossing {
    int link;
    int place;  ///< While the flow runs, this is its index in `users_`.
    double load;
  };
  /// An entry in a link's list of running flows.
  struct RunningFlow {
    int flow;
    int crossing;
  };
  struct FlowState {
    double weight;
    int first_crossing = 0;
    int end_crossing = 0;
    double level = 0;  ///< This is the rate for each unit of weight.
    double settled_level = 0;
    int bottleneck = fabric::kNone;
    bool is_foreground;
    bool should_run = false;
    bool runs = false;
    bool is_pending = false;
    bool is_open = false;  ///< The flow's rate is being computed.
  };
  struct LinkState {
    double capacity;
    int first_user = 0;
    int end_user = 0;
    double load = 0;
    int bottlenecked = 0;      ///< The link is the bottleneck of this many flows.
    int foreground_flows = 0;  ///< Only running flows count.
    bool is_touched = false;
    bool was_full = false;
    double since = 0;
    double time_full = 0;
    // These three count only the open flows.
    double unfrozen = 0;  // This is the load at level 1 of those that still rise.
    double highest = 0;   // This is the highest level at which one of them was frozen.
    int frozen_here = 0;

    [[nodiscard]] bool is_full() const;
    /// Returns the level at which the rising flows would fill the link.
    [[nodiscard]] double level() const { return std::max(0.0, capacity - load) / unfrozen; }
  };

  [[nodiscard]] std::span<const Crossing> crossings(const FlowState& flow) const;
  [[nodiscard]] std::span<const RunningFlow> users(const LinkState& link) const;
  void start(int index);
  void stop(FlowState& flow);
  void remove_load(FlowState& flow);
  void open(int index);
  bool open_all_if_broad();
  void fill();
  void freeze(FlowState& flow, int bottleneck, double level);
  void open_unfair_flows(int index);

  std::vector<FlowState> flows_;
  std::vector<LinkState> links_;
  std::vector<Crossing> crossings_;
  std::vector<RunningFlow> users_;
  std::vector<int> pending_, open_, touched_;
  std::size_t running_ = 0;
  std::size_t changed_ = 0;  ///< The last `settle` changed this many rates.
  std::size_t work_ = 0;
  std::vector<std::pair<double, int>> heap_;
};

}  // namespace ringway::simulate
