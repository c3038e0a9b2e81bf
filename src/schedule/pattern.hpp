// What algorithms are written with. A pattern works within a team and on a run of pieces, so the
// same code serves a whole job and one level of a two-level schedule.
#pragma once

#include <span>
#include <vector>

#include <ringway/options.hpp>

#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// The ranks that run a pattern together, seen by one of them. A *member* is an index into `ranks`.
struct Team {
  std::span<const int> ranks;
  int me;

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  /// Any whole number as a member, counting round the team.
  [[nodiscard]] int wrap(int member) const { return ((member % size()) + size()) % size(); }
  [[nodiscard]] Operand at(int member, Form form) const {
    return message(ranks[wrap(member)], form);
  }
};

/// Collects one rank's steps.
class ScheduleBuilder {
 public:
  /// Drops a step that does nothing. A step that only passes on what the previous one stored
  /// becomes more targets of that one, so the data is read once.
  void add(Step step);
  void copy(Pieces pieces, Operand from, Operand to) { add({pieces, {from}, {to}}); }
  std::vector<Step> finish() && { return std::move(steps_); }

 private:
  std::vector<Step> steps_;
};

/// One algorithm. Reductions read `from`, the input or the scratch, which is the same on all
/// members. Broadcast and all-gather spread what is already in the output.
class Pattern {
 public:
  virtual ~Pattern() = default;

  /// `all`, below, is `shape().pieces` long; for shares it may be a multiple of that.
  [[nodiscard]] virtual Shape shape(Collective collective, int members) const = 0;
  /// The member that owns each share, in piece order.
  [[nodiscard]] virtual std::vector<int> owners(int members) const;

  virtual void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                              Operand to) const = 0;
  virtual void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const = 0;
  virtual void broadcast(ScheduleBuilder& builder, Team team, Pieces all, int root) const = 0;
  /// By default a reduce-scatter and an all-gather.
  virtual void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const;
  /// By default a reduce-scatter whose shares go straight to the root.
  virtual void reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      int root) const;
};

const Pattern& ring_pattern();
const Pattern& tree_pattern();
const Pattern& halving_doubling_pattern();
const Pattern& recursive_doubling_pattern();
const Pattern& one_shot_pattern();
const Pattern& two_shot_pattern();

/// For any algorithm but `automatic`, `direct` and `two_level`, which are choices among patterns.
const Pattern& pattern_of(Algorithm algorithm);

/// 0, 1, ... count - 1.
std::vector<int> first_numbers(int count);

}  // namespace ringway::schedule
