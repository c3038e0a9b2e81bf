// How data is cut into slices, and in which order a rank works on them. The executor, the verifier
// and the simulator all take both from here.
//
// A rank that finished one slice before it began the next would have a single message in flight,
// and would leave a long link mostly empty. So it works on several slices at once, one in each
// *strand*. Its steps are divided into *rounds*: a round receives, reduces and sends, and ends
// where the rank would next have to wait. The rank runs a round in every strand before it begins
// the next round. While one strand's message travels, the other strands send and reduce.
//
// This is a ring all-gather of six slices on three ranks, with three strands. Each row is one
// round, and the numbers are slices:
//
//   send 0               send 1               send 2
//   forward 0            forward 1            forward 2
//   receive 0, send 3    receive 1, send 4    receive 2, send 5
//   forward 3            forward 4            forward 5
//   receive 3            receive 4            receive 5
//
// A round uses each link at most once in each direction. So the messages of a link are ordered by
// pass, step and strand at both of its ends, even if the two ranks have different rounds. Strands
// change neither the chunks nor the order of any reduction.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "schedule/schedule.hpp"

namespace ringway::schedule {

/// A shared-memory link lets a rank be this many messages ahead of the receiver.
inline constexpr int kLinkDepth = 4;

/// Returns how many messages a network link must let a rank be ahead. The verifier shows that no
/// schedule needs more.
constexpr std::size_t link_depth(Shape shape, std::size_t strands) {
  return std::max<std::size_t>(kLinkDepth, shape.max_lag > 0 ? 2 * strands : strands + 1);
}

/// The scratch area of one strand is no larger than this, and neither is the staging area.
inline constexpr std::size_t kWorkspaceLimit = std::size_t{16} << 20U;

/// All ranks of a job have the same limits.
struct Limits {
  /// No message is longer. The limit leaves 8 bytes for each piece.
  std::size_t message_bytes = 0;
  /// A rank keeps about this much in flight to a peer. With 0 there is one strand.
  std::size_t window_bytes = 0;
  bool has_shm_links = false;  ///< Some ranks of the job share memory.
};

/// The size of a call's data.
struct Amount {
  /// It counts the elements of the vector, or of the longest block if the collective has blocks.
  std::size_t count = 0;
  std::size_t element_bytes = 1;
  std::size_t partial_bytes = 1;  ///< This is the size of an element of a partial result.
  /// Other ranks may have another count, so the length of a chunk must not depend on it.
  bool is_private = false;
};

struct Slicing {
  std::size_t chunk = 0;  ///< A full chunk has this many elements.
  std::size_t slices = 1;
  std::size_t strands = 1;

  /// Returns how many passes over the steps are needed, if steps lag by up to `max_lag` passes.
  [[nodiscard]] std::size_t passes(std::size_t max_lag) const {
    return ((slices + strands - 1) / strands) + max_lag;
  }
};

/// Slices are as few as the limits allow, and then as equal as cache lines allow.
Slicing cut(const Schedule& schedule, const Amount& amount, const Limits& limits);

/// Returns a participant's steps, with `Step::starts_round` set. They must be on one channel.
std::vector<Step> steps_in_rounds(const Schedule& schedule, int participant);

/// A rank's place in its work: which step it runs next, and in which strand.
class Cursor {
 public:
  [[nodiscard]] std::size_t pass() const { return at_.pass; }
  [[nodiscard]] std::size_t step() const { return at_.step; }

  /// Returns the slice on which a step with this lag works now. The step must be skipped unless the
  /// result is below the number of slices. Before its first slice, the result wraps round.
  [[nodiscard]] std::size_t slice(std::size_t lag, std::size_t strands) const {
    return ((at_.pass - lag) * strands) + strand_;
  }

  /// Moves past the current step, which repeats `times` times. The work is done when `pass()` has
  /// reached `passes`. Each of `steps` has the member `starts_round`.
  template <class Steps>
  void advance(const Steps& steps, std::size_t passes, std::size_t strands, std::size_t times = 1) {
    if (times == 1 || ++at_.repeat == times) {
      at_.repeat = 0;
      if (++at_.step == steps.size()) at_ = {.pass = at_.pass + 1};
    }
    if (strands == 1 || (at_.pass < passes && !steps[at_.step].starts_round)) return;
    if (++strand_ < strands) {
      at_ = round_;
    } else {
      strand_ = 0;
      round_ = at_;
    }
  }

 private:
  struct Position {
    std::size_t pass = 0;
    std::size_t step = 0;
    std::size_t repeat = 0;
  };

  Position at_;
  Position round_;  // The current round starts here.
  std::size_t strand_ = 0;
};

}  // namespace ringway::schedule
