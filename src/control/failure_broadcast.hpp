// Keeps a communicator's first failure, and chooses the peers to which this rank forwards it.
//
// The failure spreads by flooding. A rank that learns of it forwards it once to the ranks that are
// a power of two away in either direction. That reaches all ranks in a logarithmic number of hops,
// even if a few are dead. The rank also tells every peer to which it is connected, because that
// peer would otherwise only see the rank leave, and would blame it.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include <ringway/error.hpp>

#include "control/control_message.hpp"

namespace ringway::control {

/// Any thread may call `has_failed` and `error`. The other functions need the caller's lock.
class FailureBroadcast {
 public:
  FailureBroadcast(int rank, int size) : rank_(rank), is_informed_(size) {}

  [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }
  /// `has_failed()` must be true. The error never changes after that.
  [[nodiscard]] const Error& error() const { return *error_; }  // NOLINT(*-optional-access)

  /// Keeps `error` and returns true if it is the first failure.
  bool record(const Error& error);
  /// Records that `peer` already knows of a failure.
  void mark_informed(int peer) { is_informed_[peer] = true; }
  /// Returns the ranks that this rank must still inform, each once.
  [[nodiscard]] std::vector<int> recipients(std::vector<int> connected_peers) const;
  /// Adds the failure to a message for `peer`, if there is a failure and `peer` is not informed.
  void attach(int peer, ControlMessage& message);

 private:
  int rank_;
  std::vector<bool> is_informed_;  // The index is the peer.
  std::optional<Error> error_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace ringway::control
