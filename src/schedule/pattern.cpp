#include "schedule/pattern.hpp"

#include <algorithm>
#include <numeric>

#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway::schedule {
namespace {

/// Returns whether `step` only copies what `previous` wrote, to targets that `previous` lacks.
bool only_forwards(const Step& step, const Step& previous) {
  if (step.sources.size() != 1 || step.pieces != previous.pieces) return false;
  const Operand source = step.sources.front();
  return source.place != Place::peer && source.form == step.targets.front().form &&
         step.lag == previous.lag && step.repeat.times == 1 && previous.repeat.times == 1 &&
         std::ranges::count(previous.targets, source) > 0 &&
         std::ranges::find_first_of(step.targets, previous.targets) == step.targets.end();
}

}  // namespace

void ScheduleBuilder::add(Step step) {
  if (step.pieces.count == 0 || step.repeat.times <= 0 || step.targets.empty()) return;
  if (step.sources == step.targets && step.sources.front().place != Place::peer) return;
  if (!steps_.empty() && only_forwards(step, steps_.back())) {
    auto& targets = steps_.back().targets;
    targets.insert(targets.end(), step.targets.begin(), step.targets.end());
  } else {
    steps_.push_back(std::move(step));
  }
}

std::vector<int> Pattern::owners(int members) const { return first_numbers(members); }

void Pattern::all_reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from) const {
  reduce_scatter(builder, team, all, from, kOutput);
  all_gather(builder, team, all);
}

void Pattern::reduce(ScheduleBuilder& builder, Team team, Pieces all, Operand from,
                     int root) const {
  reduce_scatter(builder, team, all, from, team.me == root ? kOutput : team.at(root, Form::result));
  if (team.me != root) return;
  for (int block = 0; const int owner : owners(team.size())) {
    const Pieces pieces = all.part(block++, team.size());
    if (owner != root) builder.copy(pieces, team.at(owner, Form::result), kOutput);
  }
}

const Pattern& pattern_of(Algorithm algorithm) {
  // clang-format off
  switch (algorithm) {
    case Algorithm::ring: return ring_pattern();
    case Algorithm::tree: return tree_pattern();
    case Algorithm::halving_doubling: return halving_doubling_pattern();
    case Algorithm::recursive_doubling: return recursive_doubling_pattern();
    case Algorithm::one_shot: return one_shot_pattern();
    case Algorithm::two_shot: return two_shot_pattern();
    default: throw_invalid("the algorithm '{}' is not a single communication pattern", name_of(algorithm));
  }
  // clang-format on
}

std::vector<int> first_numbers(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace ringway::schedule
