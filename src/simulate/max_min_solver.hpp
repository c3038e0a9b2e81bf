// Max-min fair rates for flows that start and stop.
//
// Rates are max-min fair exactly if each flow has a *bottleneck*: a full link on which no flow gets
// more. After a change only the flows that have lost theirs are solved again, while the others keep
// their rates; that may cost more flows their bottlenecks, and so on until none is without.
#pragma once

#include <span>
#include <vector>

#include "fabric/intra_host.hpp"

namespace ringway::simulate {

class MaxMinSolver {
 public:
  struct Path {
    std::span<const fabric::LinkUse> uses;  ///< At least one.
    double weight = 1;                      ///< In fair shares.
    bool is_watched = true;
  };

  /// All flows begin stopped.
  MaxMinSolver(std::span<const double> capacities, std::span<const Path> paths);

  /// It takes effect at the next `settle`.
  void set_running(int flow, bool runs);
  [[nodiscard]] bool is_settled() const { return pending_.empty(); }
  /// Returns the flows whose rates were found anew.
  std::span<const int> settle(double now);
  /// How many rates it has found so far.
  [[nodiscard]] std::size_t work() const { return work_; }

  /// 0 for a flow that was not running at the last `settle`.
  [[nodiscard]] double rate(int flow) const { return flows_[flow].level * flows_[flow].weight; }
  /// For how long the link has been full while a watched flow used it.
  [[nodiscard]] double time_full(int link, double now) const;

 private:
  /// At a level of 1 a flow takes `load` of the link.
  struct Tie {
    int link;
    int place;  // Among the users, while the flow runs.
    double load;
  };
  /// A flow that runs on a link.
  struct User {
    int flow;
    int tie;
  };
  struct Flow {
    double weight;
    int first_tie = 0;
    int end_tie = 0;
    double level = 0;  // The rate of each fair share.
    double settled_level = 0;
    int bottleneck = fabric::kNone;
    bool is_watched;
    bool should_run = false;
    bool runs = false;
    bool is_pending = false;
    bool is_open = false;  // To be solved.
  };
  struct Link {
    double capacity;
    int first_user = 0;
    int end_user = 0;
    double load = 0;
    int holds = 0;    // Flows whose bottleneck it is.
    int watched = 0;  // Running flows.
    bool is_touched = false;
    bool was_full = false;
    double since = 0;
    double time_full = 0;
    // Of the open flows:
    double unfrozen = 0;
    double highest = 0;
    int held = 0;

    [[nodiscard]] bool is_full() const;
    [[nodiscard]] double level() const { return std::max(0.0, capacity - load) / unfrozen; }
  };

  [[nodiscard]] std::span<const Tie> ties(const Flow& flow) const;
  [[nodiscard]] std::span<const User> users(const Link& link) const;
  void start(int index);
  void stop(Flow& flow);
  void lift(Flow& flow);
  void open(int index);
  bool open_all_if_broad();
  void fill();
  void freeze(Flow& flow, int bottleneck, double level);
  void open_wronged(int index);

  std::vector<Flow> flows_;
  std::vector<Link> links_;
  std::vector<Tie> ties_;
  std::vector<User> users_;
  std::vector<int> pending_, open_, touched_;
  std::size_t running_ = 0;
  std::size_t changed_ = 0;  // Rates, by the last `settle`.
  std::size_t work_ = 0;
  std::vector<std::pair<double, int>> heap_;
};

}  // namespace ringway::simulate
