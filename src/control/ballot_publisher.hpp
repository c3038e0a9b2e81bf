// Sends this rank's latest ballot of a shrink to each peer once, as part of whichever control
// message goes to that peer next. The control plane does not read ballots; agreement.cpp does.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "control/control_message.hpp"

namespace ringway::control {

/// It is not thread-safe.
class BallotPublisher {
 public:
  explicit BallotPublisher(int size) : has_latest_(size) {}

  void publish(std::string ballot) {
    ballot_ = std::move(ballot);
    has_latest_.assign(has_latest_.size(), false);
  }

  /// Adds the ballot to a message for `peer`, unless `peer` has been sent this ballot before.
  void attach(int peer, ControlMessage& message) {
    if (!has_latest_[peer]) message.ballot = ballot_;
    has_latest_[peer] = true;
  }

 private:
  std::string ballot_;            // This is empty until a shrink begins.
  std::vector<bool> has_latest_;  // The index is the peer.
};

}  // namespace ringway::control
