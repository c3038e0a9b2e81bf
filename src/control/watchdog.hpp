// Decides when a wait has gone wrong, and which rank is at fault.
//
// The watchdog has no thread: a waiting thread calls `check` between its sleeps. After 100 ms it
// begins to query the one peer that it waits for. The answers reveal a mismatch in which no data
// moves, and the rank that holds up that peer in turn. All ranks are polled only when the call is
// about to fail, to find the ranks at fault (see blame.hpp).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "control/control.hpp"
#include "control/status_poll.hpp"

namespace ringway::control {

/// The watchdog's record of one wait. The waiting thread creates it when it stops spinning.
struct Stall {
  Deadline since = Clock::now();
  Deadline last_check = since;
  Deadline next_query{};
  int peer = -1;  ///< The wait was for this rank at the latest check.
  std::optional<Deadline> peer_lost_since{};
};

/// This is what the waiting thread knows about its data link to the awaited peer.
enum class LinkState : std::uint8_t {
  plain,  ///< Nothing more arrives once the peer's process has gone.
  /// The peer's kernel may go on sending after the process has gone, and will then end the stream.
  buffered,
  broken,
};

/// When a function finds a fault, it fails the communicator on all ranks. It then throws the
/// communicator's first failure, which may have come from another rank.
class Watchdog {
 public:
  Watchdog(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
           const bootstrap::Settings& settings, Control& control)
      : rank_(rank), peer_infos_(peer_infos), settings_(settings), control_(control) {}

  [[nodiscard]] bool has_failed() const { return control_.has_failed(); }
  void throw_if_failed() const {
    if (control_.has_failed()) [[unlikely]] {
      throw Error(control_.failure());
    }
  }

  /// Fails the communicator if this thread has been interrupted, and does not throw.
  void fail_if_interrupted();
  /// A thread calls this many times a second while `call` waits for `peer`. A call with sequence
  /// number 0 stands for the start-up.
  void check(Stall& stall, const call::Signature& call, int peer, LinkState link);
  /// This replaces `check` while `call` waits for a GPU, which may be waiting for any rank's GPU.
  void check_offload(Stall& stall, const call::Signature& call);
  /// While this is set, the current call still lacks this rank's input, so that no rank can have
  /// finished it.
  void set_withholds_input(bool withholds) { withholds_input_ = withholds; }
  /// Lets peers that query this rank see how far its GPU has come with `call`.
  void announce(const call::Signature& call, Stage stage) {
    control_.local_status().record_stage(call.sequence, stage);
  }
  /// Reports that the GPU's work for `call` has failed. This rank is blamed only if no peer turns
  /// out to be lost or to have made a different call.
  [[noreturn]] void offload_failed(const call::Signature& call, std::string_view what_happened);
  /// Reports that `peer` has the signature `theirs` where this rank has `mine`.
  [[noreturn]] void mismatch(const call::Signature& mine, int peer, const call::Signature& theirs);
  /// Fails the communicator with this rank at fault, and returns the first failure without
  /// throwing. `what_happened` continues a sentence whose subject is this rank.
  const Error& blame_self(ErrorCode code, std::string_view what_happened);

  /// After a stall that is just shorter than the host timeout, TCP may wait as long again before it
  /// resends. This returns how long data can therefore be under way in a sound job.
  [[nodiscard]] Duration longest_delivery() const {
    return (2 * settings_.host_timeout) + std::chrono::seconds{1};
  }

  /// Returns a text such as "rank 2 (host b)".
  [[nodiscard]] std::string name(int rank) const { return bootstrap::name_rank(rank, peer_infos_); }

 private:
  StatusPoll poll_all(std::uint32_t sequence) {
    return poll_all_ranks(rank_, peer_infos_, control_, sequence);
  }
  void check_lost_peer(const call::Signature& call, int peer, Deadline since, LinkState link);
  void check_lost_rank(const call::Signature& call, Deadline unfinished_at);
  // `cause` is the last rank in the chain of waiting ranks that begins with `peer`.
  void warn_once(const call::Signature& call, Duration waited, int peer, int cause);
  [[noreturn]] void time_out(const call::Signature& call, int peer, int cause);
  [[noreturn]] void peer_lost(const call::Signature& call, int peer, const Disconnect& disconnect);
  [[noreturn]] void fail(ErrorCode code, const std::string& text, std::vector<int> ranks);

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  const bootstrap::Settings& settings_;
  Control& control_;
  std::optional<call::Signature> last_warned_about_;
  bool withholds_input_ = false;
};

}  // namespace ringway::control
