#pragma once

#include <optional>
#include <vector>

#include "control/blame.hpp"

namespace ringway::control {

/// A wait that has outlasted the spinning.
struct Stall {
  Deadline since = Clock::now();
  Deadline checked = since;
  Deadline next_question{};
  std::optional<Deadline> suspect_gone_since{};
  int suspect = -1;
};

/// Decides when a wait has gone wrong, and whose fault that is. Each verdict fails the communicator
/// on all ranks, and the failure that stands is thrown.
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

  void fail_if_interrupted();
  /// Call it now and then while `call` waits for `peer`. Sequence number 0 is the start-up.
  void check(Stall& stall, const call::Signature& call, int peer, bool link_is_broken);
  /// The same while it waits for a device, which may be waiting for any rank's.
  void check_offload(Stall& stall, const call::Signature& call);
  void announce(const call::Signature& call, Stage stage) {
    control_.record_stage(call.sequence, stage);
  }
  /// The cause may lie with a peer, and is this rank's only if none is found there.
  [[noreturn]] void offload_failed(const call::Signature& call, std::string_view what_happened);
  /// `peer` sent a message under another signature than this rank's.
  [[noreturn]] void mismatch(const call::Signature& mine, int peer, const call::Signature& theirs);
  /// This rank cannot go on, for a reason of its own.
  const Error& blame_self(ErrorCode code, std::string_view what_happened);

  /// Such as "rank 2 (host b)".
  [[nodiscard]] std::string name(int rank) const;

 private:
  StatusPoll survey(std::uint32_t sequence);
  void check_bystander(const call::Signature& call, Deadline still_not_entered);
  void warn_once(const call::Signature& call, Duration waited, int peer, int cause);
  [[noreturn]] void lose(const call::Signature& call, int peer, const Disconnect& loss);
  [[noreturn]] void time_out(const call::Signature& call, int peer, int cause);
  [[noreturn]] void blame(ErrorCode code, const std::string& text, std::vector<int> ranks);

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  const bootstrap::Settings& settings_;
  Control& control_;
  std::optional<call::Signature> warned_of_;
};

}  // namespace ringway::control
