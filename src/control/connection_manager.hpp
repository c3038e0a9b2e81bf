// Makes and accepts a rank's TCP connections to its peers, on demand.
//
// Every connection begins with the handshake, and then with a `Greeting` in which the client gives
// its rank and the purpose of the connection. A control connection stays here and carries control
// messages. A data connection is set aside until `take_data_connection` hands it to a `TcpLink`.
// A peer that is still in its bootstrap may ask for the peer infos instead (bootstrap/relay.hpp).
#pragma once

#include <array>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "bootstrap/endpoint.hpp"
#include "control/control_message.hpp"
#include "control/peer_directory.hpp"
#include "control/peer_table.hpp"
#include "transport/acceptor.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::control {

/// No call blocks. The class is not thread-safe.
class ConnectionManager {
 public:
  /// `progress` calls these functions, and they may call the manager in turn.
  class Handler {
   public:
    virtual ~Handler() = default;
    /// For a malformed message it throws a `std::exception` that is not an `Error`. The manager
    /// then drops the connection.
    virtual void on_message(int peer, const std::string& message) = 0;
    /// It may be called more than once for a peer.
    virtual void on_disconnect(int peer, Disconnect disconnect) = 0;
    /// A data connection is ready to be taken.
    virtual void on_data_connection(int peer, Circuit circuit) = 0;
  };

  /// A connection breaks if the peer's host answers nothing for `host_timeout`.
  ConnectionManager(const PeerDirectory& directory, Duration host_timeout,
                    bootstrap::Listeners listeners, Handler& handler);

  /// Sends a control message, and connects to `peer` first if necessary.
  void send(int peer, std::string message);
  /// Returns true if all messages have been passed to the kernel.
  [[nodiscard]] bool is_flushed() const;
  /// Returns the peers that have a control connection, even one that is still being made.
  [[nodiscard]] std::vector<int> connected_peers() const;

  /// Begins those of the first `count` data connections to `peer` that have not been begun yet.
  void open_data_connections(int peer, Circuit circuit, std::size_t count);
  /// The result is empty if the connection is not ready, or has already been taken.
  os::FileDescriptor take_data_connection(int peer, Circuit circuit, std::size_t index);

  /// Returns true if a client has passed the handshake, but its greeting has not arrived.
  [[nodiscard]] bool awaits_greeting() const;

  /// Returns the events to wait for. The next `progress` takes them back with their outcomes, and
  /// must follow within about `os::SilenceTimer::kInterval`.
  [[nodiscard]] std::vector<os::PollEvent> events() const;
  /// Returns true if an attempt to connect has failed at once. No event reports that, so the caller
  /// must call `progress` without waiting.
  [[nodiscard]] bool has_failed_connect() const;
  void progress(std::span<const os::PollEvent> events);
  void stop_listening() { acceptor_.close(); }

 private:
  struct Connection {
    int peer = -1;                   ///< On the server's side, this is -1 until the greeting.
    int index = Greeting::kControl;  ///< This is as in `Greeting`.
    Circuit circuit = Circuit::collectives;
    std::optional<transport::Handshake> handshake{};  ///< This is set while a client connects.
    os::SilenceTimer handshake_timer{};
    int attempts = 0;
    int quick_retries = 0;
    Deadline opened = Clock::now();
    Deadline last_attempt = opened;
    std::optional<Deadline>
        retry_at{};                     ///< This is set while the network has no route to the peer.
    std::vector<std::string> queued{};  ///< These messages wait for the end of the handshake.
    transport::FramedSocket socket{os::FileDescriptor()};

    [[nodiscard]] bool is_control() const { return index == Greeting::kControl; }
    [[nodiscard]] os::PollEvent event() const {
      return handshake ? handshake->event() : socket.event();
    }
    void send_all(const std::vector<std::string>& messages) {
      for (const std::string& message : messages) socket.send(message);
    }
  };

  struct Peer {
    /// Two ranks that connect at the same time have two control connections. Each rank sends on
    /// this one, and receives on both.
    Connection* control = nullptr;
    std::array<std::uint8_t, kCircuits> data_connections_opened{};
  };

  void add_accepted(transport::FramedSocket socket);
  Connection& open(int peer, int index, Circuit circuit = Circuit::collectives);
  void connect(Connection& connection);
  void retry_if_unanswered(Connection& connection);
  [[nodiscard]] os::Route route_of(const Connection& connection) const;
  // These three return false if the connection is finished, and must be removed from the list.
  bool advance(Connection& connection);
  bool advance_handshake(Connection& connection, transport::Handshake& handshake);
  bool retry_or_give_up(Connection& connection, transport::Handshake& handshake);
  void receive_messages(Connection& connection);
  void read_greeting(Connection& connection, const std::string& text);
  void report_disconnect(Connection& connection, Disconnect disconnect);

  const PeerDirectory& directory_;
  Duration host_timeout_;
  Handler& handler_;
  transport::Acceptor acceptor_;
  std::list<transport::FramedSocket> early_;  // The first `progress` takes these.
  std::list<Connection> connections_;
  std::vector<Peer> peers_;
  /// These data connections are ready to be taken. The key is the peer, the circuit and the index.
  std::map<std::tuple<int, Circuit, std::size_t>, os::FileDescriptor> ready_;
};

}  // namespace ringway::control
