// This header defines what this rank has learned about each peer from the control plane.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "control/control_message.hpp"

namespace ringway::control {

/// Why a peer cannot be reached.
struct Disconnect {
  std::string reason;
  /// This is true if the peer's host closed or refused the connection, which shows that the peer is
  /// gone. Otherwise the peer may still be running behind a broken network.
  bool is_certain = false;
};

struct PeerState {
  std::optional<CallStatus> status{};  ///< This is the peer's latest answer, about any call.
  Deadline answered_at{};
  Deadline asked_at{};                     ///< The peer made its latest answer after this time.
  std::optional<Disconnect> disconnect{};  ///< Once this is set, nothing more is sent to the peer.
  /// This is the peer's latest serialized `BallotState`. Each new ballot gets a new pointer.
  std::shared_ptr<const std::string> ballot{};
};

/// The first rank that this rank has lost, or that a peer has reported as lost.
struct LostRank {
  int rank = -1;  ///< This is -1 while no rank is known to be lost.
  Deadline known_since{};
};

/// It is not thread-safe.
class PeerTable {
 public:
  PeerTable(int rank, int size) : rank_(rank), entries_(size) {}

  [[nodiscard]] const PeerState& state_of(int peer) const { return entries_[peer].state; }
  [[nodiscard]] LostRank first_lost() const { return first_lost_; }

  /// Counts a query to `peer`. Returns false if the query must not be sent, because too many
  /// earlier ones are unanswered.
  bool begin_query(int peer);
  void record_message(int peer, const ControlMessage& message);
  /// Only the first disconnect of a peer is kept.
  void record_disconnect(int peer, Disconnect disconnect);

 private:
  struct Entry {
    PeerState state;
    std::vector<Deadline> unanswered_queries;  ///< These were sent then, the oldest first.
  };

  void record_lost(int rank);

  int rank_;
  std::vector<Entry> entries_;
  LostRank first_lost_;
};

}  // namespace ringway::control
