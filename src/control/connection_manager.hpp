#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/peer_info.hpp"
#include "control/control_message.hpp"
#include "transport/acceptor.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::control {

/// Why a peer cannot be reached.
struct Disconnect {
  std::string why;
  /// Whether its host said that nothing is there. If not, it may live on behind a broken network.
  bool is_certain = false;
};

/// A rank's TCP connections, made on demand between the two ranks concerned: one for messages, and
/// lanes for data. Nothing blocks. It is not thread-safe.
class ConnectionManager {
 public:
  class Client {
   public:
    virtual ~Client() = default;
    /// May throw a `std::exception` other than `Error`, for a message that makes no sense.
    virtual void hear(int peer, const std::string& message) = 0;
    virtual void lose(int peer, Disconnect loss) = 0;
  };

  ConnectionManager(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                    const bootstrap::Settings& settings, std::vector<os::FileDescriptor> listeners,
                    Client& client);

  void send(int peer, std::string message);
  /// Whether all messages have left.
  [[nodiscard]] bool is_flushed() const;
  /// The peers with a connection for messages.
  [[nodiscard]] std::vector<int> contacts() const;

  /// How many lanes a long transfer takes. Both ranks come to the same number.
  [[nodiscard]] std::size_t connections_to(int peer) const;
  /// Only the lower rank of a pair dials, so that no lane is made twice.
  void dial_lanes(int peer, std::size_t count);
  /// Hands a lane over, once, if it has been made.
  os::FileDescriptor take_connection(int peer, std::size_t lane);

  /// What to wait for before the next `attend`, which must get the outcome.
  [[nodiscard]] std::vector<os::PollEvent> events() const;
  /// Whether one has failed at once, which raises no event.
  [[nodiscard]] bool has_failed_dial() const;
  void attend(std::span<const os::PollEvent> events);
  void stop_listening() { acceptor_.close(); }

  /// A secret number for one direction between two ranks.
  [[nodiscard]] std::uint64_t tag(int from, int to) const;

 private:
  static constexpr int kForMessages = Greeting::kForMessages;

  struct Connection {
    int peer = -1;  // Until its greeting has come.
    int lane = kForMessages;
    std::optional<transport::Handshake> handshake{};  // While it is being dialled.
    int attempts = 0;
    std::vector<std::string> held{};  // Until then.
    transport::FramedSocket socket{os::FileDescriptor()};
  };

  struct Peer {
    Connection* messages = nullptr;
    std::size_t lanes_dialled = 0;
  };

  [[nodiscard]] transport::Key key_of(int listener) const;
  [[nodiscard]] std::vector<os::Route> routes(int from, int to) const;
  Connection& open(int peer, int lane);
  void start_connect(Connection& connection);
  // These return whether the connection still needs attention.
  bool attend(Connection& connection);
  bool establish(Connection& connection, transport::Handshake& handshake);
  bool lose(Connection& connection, Disconnect loss);
  void greet(Connection& connection, const std::string& text);

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  const bootstrap::Settings& settings_;
  Client& client_;
  transport::Acceptor acceptor_;
  std::list<Connection> connections_;
  std::vector<Peer> peers_;
  std::map<std::pair<int, std::size_t>, os::FileDescriptor> lanes_;
};

}  // namespace ringway::control
