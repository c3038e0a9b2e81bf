// The ring pattern. Each member receives only from the member before it, and sends only to the
// member after it. That moves the fewest bytes, in the most steps. For a collective with a root,
// the ring is opened into a chain.
#include "schedule/ring.hpp"

namespace ringway::schedule {
namespace {

/// Returns the block of the member that is `distance` places before this one.
Pieces block_behind(Team team, Pieces all, int distance) {
  return all.part(team.wrap(team.me - distance), team.size());
}

/// Repeats a step `times` times, and moves back by one block each time.
Repeat step_back(Team team, Pieces all, int times) {
  return {.times = times, .shift = -all.count / team.size(), .within = all};
}

class RingPattern final : public Pattern {
 public:
  [[nodiscard]] Shape shape(Collective collective, int members) const override {
    return {.pieces = has_root(collective) ? 1 : members};
  }

  void reduce_scatter(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                      Operand to) const override {
    reduce_round_ring(builder, team, all, from, to);
  }

  void all_gather(ScheduleBuilder& builder, Team team, Pieces all) const override {
    const int hops = team.size() - 1;
    if (hops == 0) return;
    const Operand next = team.at(team.me + 1, Form::result);
    const Operand arrival = team.at(team.me - 1, Form::result);

    builder.copy(block_behind(team, all, 0), kOutput, next);
    builder.add(
        {block_behind(team, all, 1), {arrival}, {kOutput, next}, step_back(team, all, hops - 1)});
    builder.copy(block_behind(team, all, hops), arrival, kOutput);
  }

  void broadcast(ScheduleBuilder& builder, Team team, Pieces all, int root) const override {
    if (team.me != root) builder.copy(all, team.at(team.me - 1, Form::result), kOutput);
    if (team.wrap(team.me + 1) != root) {
      builder.copy(all, kOutput, team.at(team.me + 1, Form::result));
    }
  }

  void reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
              int root) const override {
    const int predecessors = team.wrap(team.me - root - 1);
    const Form sent = predecessors == 0 ? from.form : Form::partial;
    const Operand to = team.me == root ? kOutput : team.at(team.me + 1, sent);
    if (predecessors == 0) return builder.copy(all, from, to);
    const Operand arrival = team.at(team.me - 1, predecessors == 1 ? from.form : Form::partial);
    builder.add({all, {arrival, from}, {to}});
  }
};

}  // namespace

void reduce_round_ring(ScheduleBuilder& builder, Team team, Pieces all, Operand from, Operand to,
                       std::optional<Operand> carried) {
  const int hops = team.size() - 1;
  if (hops == 0) return builder.copy(all, from, to);
  const Operand next = team.at(team.me + 1, Form::partial);
  const Form first_form = carried ? Form::partial : from.form;
  const Operand first_arrival = team.at(team.me - 1, first_form);
  const Operand arrival = team.at(team.me - 1, Form::partial);

  builder.add({block_behind(team, all, 1),
               carried ? std::vector{*carried, from} : std::vector{from},
               {team.at(team.me + 1, first_form)}});
  builder.add({block_behind(team, all, 2), {first_arrival, from}, {hops == 1 ? to : next}});
  if (hops == 1) return;
  builder.add(
      {block_behind(team, all, 3), {arrival, from}, {next}, step_back(team, all, hops - 2)});
  builder.add({block_behind(team, all, 0), {arrival, from}, {to}});
}

const Pattern& ring_pattern() {
  static const RingPattern kPattern;
  return kPattern;
}

}  // namespace ringway::schedule
