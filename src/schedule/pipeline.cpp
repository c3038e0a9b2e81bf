#include "schedule/pipeline.hpp"

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::schedule {
namespace {

/// The strands of a call together hold at most this many windows of data.
constexpr std::size_t kMaxWindowsHeld = 4;
/// This bounds the queues of the links when chunks are tiny.
constexpr std::size_t kMaxStrands = 256;

std::size_t max_chunk_bytes(Shape shape, std::size_t message_bytes) {
  return std::min(message_bytes / shape.widest_message,
                  kWorkspaceLimit / shape.footprint / (shape.max_lag + 1));
}

/// The strands fill the window if memory allows. Each pass gets about as many slices as the others,
/// because a last pass with few slices would leave the links empty.
std::size_t count_strands(const Schedule& schedule, std::size_t slices, std::size_t chunk_bytes,
                          const Limits& limits) {
  if (slices == 1 || limits.window_bytes == 0) return 1;
  const Shape shape = schedule.shape;
  const std::size_t strand_bytes = chunk_bytes * shape.strand_footprint * (shape.max_lag + 1);
  std::size_t most =
      std::clamp<std::size_t>(kMaxWindowsHeld * limits.window_bytes / strand_bytes, 1, kMaxStrands);
  if (limits.has_shm_links && !schedule.hosts) {
    while (link_depth(shape, most) > kLinkDepth) --most;
  }
  const std::size_t wanted = std::max<std::size_t>(2, divide_up(limits.window_bytes, chunk_bytes));
  return divide_up(slices, std::max(slices / wanted, divide_up(slices, most)));
}

}  // namespace

Slicing cut(const Schedule& schedule, const Amount& amount, const Limits& limits) {
  const std::size_t line = std::max<std::size_t>(1, kCacheLine / amount.element_bytes);
  std::size_t longest = max_chunk_bytes(schedule.shape, limits.message_bytes);
  // The limits always leave room for an element of a built-in type.
  if (amount.element_bytes > std::max(longest, sizeof(double))) {
    throw Error(ErrorCode::unsupported,
                fmt::format("an element of {} bytes is too large for this job's messages, which "
                            "have room for {} bytes; raise RINGWAY_CHUNK_SIZE",
                            amount.element_bytes, longest));
  }
  longest /= amount.partial_bytes;
  longest = std::max<std::size_t>(1, longest < line ? longest : longest / line * line);

  const std::size_t per_piece = has_blocks(schedule.collective)
                                    ? amount.count
                                    : divide_up(amount.count, schedule.shape.pieces);
  const std::size_t fewest = std::max<std::size_t>(1, divide_up(per_piece, longest));
  const std::size_t chunk =
      amount.is_private ? longest : std::min(longest, round_up(divide_up(per_piece, fewest), line));
  const std::size_t slices = per_piece == 0 ? 1 : divide_up(per_piece, chunk);
  return {chunk, slices, count_strands(schedule, slices, chunk * amount.partial_bytes, limits)};
}

std::vector<Step> steps_in_rounds(const Schedule& schedule, int participant) {
  std::vector<Step> steps = schedule.steps(participant);
  const auto remote_peers = [&](const std::vector<Operand>& operands) {
    std::vector<int> peers;
    for (const Operand operand : operands) {
      if (operand.place == Place::peer && !schedule.are_local(participant, operand.peer)) {
        peers.push_back(operand.peer);
      }
    }
    return peers;
  };
  // These hold the peers of the current round.
  std::set<int> senders;
  std::set<int> receivers;
  // The last round of one pass goes on into the next pass, so the steps are visited twice.
  for (std::size_t index = 0; index < 2 * steps.size(); ++index) {
    Step& step = steps[index % steps.size()];
    const std::vector<int> from = remote_peers(step.sources);
    const std::vector<int> to = remote_peers(step.targets);
    const bool waits_after_sending = !from.empty() && !receivers.empty();
    const bool reuses_link =
        std::ranges::any_of(from, [&](int peer) { return senders.contains(peer); }) ||
        std::ranges::any_of(to, [&](int peer) { return receivers.contains(peer); });
    step.starts_round |= waits_after_sending || reuses_link || step.repeat.times > 1;
    if (step.starts_round) {
      senders.clear();
      receivers.clear();
    }
    senders.insert(from.begin(), from.end());
    receivers.insert(to.begin(), to.end());
  }
  return steps;
}

}  // namespace ringway::schedule
