// The tools with which algorithms are written. A *pattern* is one algorithm's steps within a team
// of ranks and on a range of pieces, so the same code serves a whole job and one level of a
// two-level schedule.
#pragma once

#include <span>
#include <vector>

#include <ringway/options.hpp>

#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// A team is the ranks that run a pattern together. A *member* is an index into `ranks`, and `me`
/// is the member whose steps are being made.
struct Team {
  std::span<const int> ranks;
  int me;

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  /// Returns `member` modulo the size of the team. The argument may be negative.
  [[nodiscard]] int wrap(int member) const { return ((member % size()) + size()) % size(); }
  /// Returns the operand for a message from or to a member, whose number is wrapped.
  [[nodiscard]] Operand at(int member, Form form) const {
    return message(ranks[wrap(member)], form);
  }
};

/// Collects one rank's steps.
class ScheduleBuilder {
 public:
  /// Appends a step, unless it does nothing. If the step only forwards what the previous step
  /// stored, its targets are added to that step, so that the data is read once.
  void add(Step step);
  void copy(Pieces pieces, Operand from, Operand to) { add({pieces, {from}, {to}}); }
  [[nodiscard]] std::size_t size() const { return steps_.size(); }
  std::vector<Step> finish() && { return std::move(steps_); }

 private:
  std::vector<Step> steps_;
};

/// A pattern adds the steps of the member `team.me` to a builder. Reductions read `from`, which is
/// the input on all members or the scratch area on all members. Broadcast and all-gather distribute
/// what is already in the output.
class Pattern {
 public:
  virtual ~Pattern() = default;

  /// The argument `all` of the functions below has `shape().pieces` pieces. If the collective has
  /// blocks, it may have a multiple of that number.
  [[nodiscard]] virtual Shape shape(Collective collective, int members) const = 0;
  /// Returns the member that owns each block, in the order of the pieces.
  [[nodiscard]] virtual std::vector<int> owners(int members) const;

  virtual void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                              Operand to) const = 0;
  virtual void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const = 0;
  virtual void broadcast(ScheduleBuilder& builder, Team team, Pieces all, int root) const = 0;
  /// The default is a reduce-scatter followed by an all-gather.
  virtual void all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const;
  /// The default is a reduce-scatter whose blocks go straight to the root.
  virtual void reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      int root) const;
};

const Pattern& ring_pattern();
const Pattern& tree_pattern();
const Pattern& halving_doubling_pattern();
const Pattern& recursive_doubling_pattern();
const Pattern& one_shot_pattern();
const Pattern& two_shot_pattern();

/// Throws for `automatic`, `direct` and `two_level`, which are choices among patterns.
const Pattern& pattern_of(Algorithm algorithm);

/// Returns 0, 1, ..., count - 1.
std::vector<int> first_numbers(int count);

}  // namespace ringway::schedule
