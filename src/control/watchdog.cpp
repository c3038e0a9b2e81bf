#include "control/watchdog.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "base/interruption.hpp"
#include "control/blame.hpp"

namespace ringway::control {
namespace {

using namespace std::chrono_literals;

/// A shorter wait causes no control message.
constexpr Duration kFirstQueryDelay = 100ms;
constexpr Duration kMaxQueryInterval = 400ms;
/// A rank that left because it heard of a failure is not at fault. The watchdog waits this long
/// after a disconnect, because that failure may still be on its way.
constexpr Duration kDisconnectGrace = 300ms;
/// TCP doubles its pause after each loss of one packet, so on a lossy link the last data of a rank
/// that has left can be silent for this long. A rank that has died is not waited for, because its
/// kernel ends the data connection.
constexpr Duration kLongestResend = 30s;
/// A rank whose peer is itself waiting times out this much later, so that a rank nearer to the
/// cause reports first. Otherwise every rank would poll all ranks.
constexpr Duration kIndirectTimeoutDelay = 1s;
/// A longer gap between two checks means that the process was suspended.
constexpr Duration kSuspensionThreshold = 1s;
/// A process that has used a GPU is slow to exit, so a peer's GPU work can fail this long before
/// the connections of that process close.
constexpr Duration kGpuProcessExitTime = 1s;

bool is_collective(const call::Signature& call) {
  return call.sequence != 0 && !is_point_to_point(call.collective);
}

/// Returns true if no rank can finish the call before all ranks have entered it.
bool needs_all_ranks(const call::Signature& call) {
  return is_collective(call) && !has_root(call.collective);
}

/// Returns a text such as "call 5, barrier".
std::string name_call(const call::Signature& call) {
  if (call.sequence == 0) return "start-up";
  return fmt::format("{} {}, {}", is_collective(call) ? "call" : "message", call.sequence,
                     describe(call));
}

/// Adds the closing comma that `name_call` needs at the start of a sentence.
std::string as_subject(const call::Signature& call) {
  return name_call(call) + (call.sequence == 0 ? "" : ",");
}

/// `describe` leaves out the count of an uneven all-to-all, which differs for each pair of ranks.
std::string name_message(const call::Signature& call) {
  const bool count_is_per_pair =
      call.purpose == call::Purpose::uneven && call.collective == Collective::all_to_all;
  return name_call(call) + (count_is_per_pair ? fmt::format(", a block of {}", call.count) : "");
}

/// Returns the peer's signature if it has reported one that differs from `call`.
std::optional<call::Signature> different_call(const std::optional<CallStatus>& status,
                                              const call::Signature& call) {
  return status && status->signature != call ? status->signature : std::nullopt;
}

}  // namespace

void Watchdog::fail_if_interrupted() {
  if (is_interrupted()) blame_self(ErrorCode::aborted, "was interrupted");
}

void Watchdog::check(Stall& stall, const call::Signature& call, int peer, LinkState link) {
  fail_if_interrupted();
  throw_if_failed();
  const Deadline now = Clock::now();
  // Time in suspension does not count, so that a whole job can be stopped and resumed.
  const Duration gap = now - std::exchange(stall.last_check, now);
  if (gap > kSuspensionThreshold) stall.since += gap;
  const Duration waited = now - stall.since;
  if (waited < std::min(kFirstQueryDelay, settings_.timeout)) return;
  if (std::exchange(stall.peer, peer) != peer) stall.peer_lost_since.reset();

  const PeerState state = control_.state_of(peer);
  const std::optional<CallStatus> status = status_about(state, call.sequence);
  const bool is_recent = now - state.answered_at < 2 * kMaxQueryInterval;
  const int holds_up_peer = status && is_recent ? status->held_up_by : -1;
  const int cause = holds_up_peer < 0 || holds_up_peer == rank_ ? peer : holds_up_peer;
  control_.local_status().record_waiting(cause);

  if (const auto theirs = different_call(status, call); theirs && is_collective(call)) {
    mismatch(call, peer, *theirs);
  }
  if (state.disconnect || link == LinkState::broken) {
    if (!stall.peer_lost_since) stall.peer_lost_since = now;
    const bool is_silent = state.disconnect && !state.disconnect->is_certain;
    if (!is_silent && now - *stall.peer_lost_since < kDisconnectGrace) return;
    check_lost_peer(call, peer, *stall.peer_lost_since, link);
  }
  if (waited >= settings_.timeout + (holds_up_peer < 0 ? 0s : kIndirectTimeoutDelay)) {
    time_out(call, peer, cause);
  }
  if (waited >= settings_.warning_delay()) warn_once(call, waited, peer, cause);
  if (now < stall.next_query) return;
  if (needs_all_ranks(call) && status && !status->entered) check_lost_rank(call, state.asked_at);
  if (withholds_input_) check_lost_rank(call, now);
  control_.query(peer, call.sequence);
  stall.next_query = now + std::min(waited, kMaxQueryInterval);
}

/// The control connection or the data link to the awaited peer has been gone `since` then.
void Watchdog::check_lost_peer(const call::Signature& call, int peer, Deadline since,
                               LinkState link) {
  const PeerState state = control_.state_of(peer);
  if (state.disconnect) {
    // A peer that has left may have finished the call, with its last data still being resent.
    const bool may_have_finished =
        state.disconnect->is_certain && link == LinkState::buffered &&
        Clock::now() - since < std::max(longest_delivery(), kLongestResend);
    if (!may_have_finished) peer_lost(call, peer, *state.disconnect);
  } else if (state.asked_at >= since + kDisconnectGrace) {
    fail(ErrorCode::peer_lost,
         fmt::format("{} failed: the data connection between {} and {} broke, although both ranks "
                     "are running; check the network between their hosts",
                     as_subject(call), name(rank_), name(peer)),
         {std::min(rank_, peer), std::max(rank_, peer)});
  }
}

/// No rank had finished the call at `unfinished_at`. A rank that was gone before then will never
/// finish it, so its loss is reported now, without waiting for the late peer.
void Watchdog::check_lost_rank(const call::Signature& call, Deadline unfinished_at) {
  const LostRank lost = control_.first_lost();
  if (lost.rank < 0) return;
  const std::optional<Disconnect> disconnect = control_.state_of(lost.rank).disconnect;
  if (!disconnect) {
    control_.query(lost.rank, call.sequence);  // This confirms what a peer has reported.
  } else if (unfinished_at > lost.known_since + kDisconnectGrace) {
    peer_lost(call, lost.rank, *disconnect);
  }
}

void Watchdog::warn_once(const call::Signature& call, Duration waited, int peer, int cause) {
  if (std::exchange(last_warned_about_, call) == call) return;
  using Tenths = std::chrono::duration<int, std::deci>;
  warn(fmt::format("rank {}: {} has waited {} for {}{}; the timeout is {}", rank_, as_subject(call),
                   format_duration(std::chrono::floor<Tenths>(waited)), name(peer),
                   cause == peer ? "" : ", which is waiting for " + name(cause),
                   format_duration(settings_.timeout)));
}

/// A GPU does not say which rank it waits for. So each waiting rank watches the ranks after it, up
/// to the next one that is waiting for its own GPU too. Together they cover all ranks.
void Watchdog::check_offload(Stall& stall, const call::Signature& call) {
  fail_if_interrupted();
  const Deadline now = Clock::now();
  if (now - stall.since < std::min(kFirstQueryDelay, settings_.timeout)) return;
  const int size = static_cast<int>(peer_infos_.size());
  if (size == 1) {
    if (now - stall.since >= settings_.timeout) time_out(call, rank_, rank_);
    return;
  }
  int peer = (rank_ + 1) % size;
  for (int remaining = size - 2; remaining > 0; --remaining, peer = (peer + 1) % size) {
    const PeerState state = control_.state_of(peer);
    const std::optional<CallStatus> status = status_about(state, call.sequence);
    if (state.disconnect || !status || status->stage != Stage::done) break;
    if (different_call(status, call)) break;
    if (!status->entered && now >= stall.next_query) control_.query(peer, call.sequence);
  }
  if (peer != stall.peer) stall.next_query = {};
  check(stall, call, peer, LinkState::plain);
}

void Watchdog::offload_failed(const call::Signature& call, std::string_view what_happened) {
  const Deadline end = Clock::now() + kGpuProcessExitTime;
  while (peer_infos_.size() > 1 && Clock::now() < end) {
    const std::vector<PeerState> states = poll_all(call.sequence).states;
    for (int peer = 0; peer < std::ssize(states); ++peer) {
      const PeerState& state = states[peer];
      if (const auto theirs = different_call(state.status, call)) mismatch(call, peer, *theirs);
      if (!state.disconnect) continue;
      std::this_thread::sleep_for(kDisconnectGrace);
      peer_lost(call, peer, *state.disconnect);
    }
    std::this_thread::sleep_for(kFirstQueryDelay);
  }
  throw Error(blame_self(ErrorCode::system,
                         fmt::format("failed in {}: {}", name_call(call), what_happened)));
}

void Watchdog::peer_lost(const call::Signature& call, int peer, const Disconnect& disconnect) {
  if (disconnect.is_certain) {
    fail(ErrorCode::peer_lost,
         fmt::format("{} is lost: the rank died or left the communicator without finishing {} ({})",
                     name(peer), name_call(call), disconnect.reason),
         {peer});
  }
  const Blame blame = blame_for_unreachable(poll_all(0), peer);
  fail(ErrorCode::peer_lost,
       fmt::format("{} failed: {} ({})", as_subject(call), blame.reason, disconnect.reason),
       blame.ranks);
}

void Watchdog::mismatch(const call::Signature& mine, int peer, const call::Signature& theirs) {
  if (is_collective(mine) && is_collective(theirs)) {
    // A message that is left over from an earlier call shows that the ranks disagreed on that call.
    const std::uint32_t sequence =
        call::is_before(theirs.sequence, mine.sequence) ? theirs.sequence : mine.sequence;
    StatusPoll poll = poll_all(sequence);
    // The sender may have left since, but its message shows which call it made.
    if (theirs.sequence == sequence) poll.states[peer].status = {sequence, true, theirs};
    if (const auto blame = blame_for_mismatch(poll)) {
      fail(ErrorCode::mismatch,
           fmt::format("ranks disagree on call {}: {}", sequence, blame->reason), blame->ranks);
    }
  }
  fail(ErrorCode::mismatch,
       fmt::format("ranks disagree: {} sent {}; but {} expected {}", name(peer),
                   name_message(theirs), name(rank_), name_message(mine)),
       {rank_, peer});
}

void Watchdog::time_out(const call::Signature& call, int peer, int cause) {
  const StatusPoll poll = poll_all(is_collective(call) ? call.sequence : 0);
  const Blame fallback{name(peer) + " made no progress" +
                           (cause == peer ? "" : ", and is waiting for " + name(cause)),
                       {cause}};
  const Blame blame = blame_for_timeout(poll).value_or(fallback);
  fail(ErrorCode::timeout,
       fmt::format("{} timed out after {}: {}", as_subject(call),
                   format_duration(settings_.timeout), blame.reason),
       blame.ranks);
}

const Error& Watchdog::blame_self(ErrorCode code, std::string_view what_happened) {
  return control_.fail({code, fmt::format("{} {}", name(rank_), what_happened), {rank_}});
}

void Watchdog::fail(ErrorCode code, const std::string& text, std::vector<int> ranks) {
  throw Error(control_.fail({code, text, std::move(ranks)}));
}

}  // namespace ringway::control
