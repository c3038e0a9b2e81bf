// This header says how this rank reaches each peer: the routes, the keys, and the number of data
// connections. All of them follow from the peer infos and the common settings, so two ranks agree
// on them without exchanging a message.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "bootstrap/peer_info.hpp"
#include "bootstrap/settings.hpp"
#include "os/interfaces.hpp"
#include "transport/keys.hpp"

namespace ringway::control {

/// It never changes, so any thread may use it. `peer_infos` and `settings` must outlive it.
class PeerDirectory {
 public:
  PeerDirectory(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                const bootstrap::Settings& settings)
      : rank_(rank), peer_infos_(peer_infos), settings_(settings) {}

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(peer_infos_.size()); }
  [[nodiscard]] std::span<const bootstrap::PeerInfo> peer_infos() const { return peer_infos_; }
  [[nodiscard]] std::string name(int rank) const { return bootstrap::name_rank(rank, peer_infos_); }

  /// Returns the route of this rank's connection number `index` to `peer`. Connections take the
  /// available routes in rotation.
  [[nodiscard]] os::Route route_to(int peer, std::size_t index) const;
  /// Returns the number of data connections over which a long message to or from `peer` is striped.
  [[nodiscard]] std::size_t data_connections_to(int peer) const;
  /// Only the lower rank of a pair opens their data connections, so that none is made twice.
  [[nodiscard]] bool initiates_data_connections(int peer) const { return rank_ < peer; }

  /// Returns the handshake key for connections to the rank `server`.
  [[nodiscard]] transport::Key key_of(int server) const;
  /// Returns a number that only members can know, to tag the UCX messages of one direction.
  [[nodiscard]] std::uint64_t tag(int from, int to) const;

 private:
  /// Returns true if the connections to `peer` never leave this host.
  [[nodiscard]] bool is_over_loopback(int peer) const;

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  const bootstrap::Settings& settings_;
};

}  // namespace ringway::control
