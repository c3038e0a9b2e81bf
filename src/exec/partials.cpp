#include "exec/partials.hpp"

#include <vector>

namespace ringway::exec {
namespace {

using schedule::Place;

bool would_replace_needed_input(std::span<const schedule::Step> steps, int pieces) {
  std::vector<bool> is_sent(pieces);
  std::vector<bool> is_replaced(pieces);
  for (const schedule::Step& step : steps) {
    const bool reads = has_place(step.sources, Place::input);
    const bool sends = reads && step.sources.size() == 1 && has_place(step.targets, Place::peer);
    const bool replaces = has_place(step.targets, Place::scratch);
    for (int piece = step.pieces.first; piece < step.pieces.end(); ++piece) {
      if ((reads && is_replaced[piece]) || (replaces && is_sent[piece])) return true;
      if (sends) is_sent[piece] = true;
      if (replaces) is_replaced[piece] = true;
    }
  }
  return false;
}

void redirect(std::span<schedule::Operand> operands) {
  for (schedule::Operand& operand : operands) {
    if (operand.place == Place::scratch) operand.place = Place::output;
  }
}

}  // namespace

void keep_partials_in_output(std::span<schedule::Step> steps, int pieces, bool in_place) {
  if (in_place && would_replace_needed_input(steps, pieces)) return;
  for (schedule::Step& step : steps) {
    redirect(step.sources);
    redirect(step.targets);
  }
}

}  // namespace ringway::exec
