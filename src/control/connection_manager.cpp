#include "control/connection_manager.hpp"

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"

namespace ringway::control {
namespace {

constexpr std::size_t kMaxGreetingLength = kKiB;
constexpr int kMaxAttempts = 8;
/// Clouds limit a single flow to a fraction of the link, and a fabric spreads several over its
/// paths. But a message waits for its slowest stripe, and under BBR four flows drift apart.
constexpr std::size_t kDefaultConnections = 2;

}  // namespace

ConnectionManager::ConnectionManager(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                                     const bootstrap::Settings& settings,
                                     std::vector<os::FileDescriptor> listeners, Client& client)
    : rank_(rank),
      peer_infos_(peer_infos),
      settings_(settings),
      client_(client),
      acceptor_(std::move(listeners), key_of(rank)),
      peers_(peer_infos.size()) {}

/// Only members have seen the tokens, so strangers are kept out even with no secret.
transport::Key ConnectionManager::key_of(int listener) const {
  return transport::derive_key(settings_.secret, "calls to " + peer_infos_[listener].token);
}

std::uint64_t ConnectionManager::tag(int from, int to) const {
  const transport::Key key = transport::derive_key(
      settings_.secret, peer_infos_[from].token + " sends to " + peer_infos_[to].token);
  std::uint64_t tag = 0;
  std::memcpy(&tag, key.data(), sizeof tag);
  return tag;
}

std::vector<os::Route> ConnectionManager::routes(int from, int to) const {
  return os::pair_rails(peer_infos_[from].rails, peer_infos_[to].rails);
}

std::size_t ConnectionManager::connections_to(int peer) const {
  const auto [lower, higher] = std::minmax(rank_, peer);
  const std::vector<os::Route> all = routes(lower, higher);
  const bool is_local = all.front().to.shares_prefix(peer_infos_[lower].rails.front().address);
  const std::size_t usual = is_local ? 1 : kDefaultConnections;
  return round_up(settings_.connections == 0 ? usual : settings_.connections, all.size());
}

void ConnectionManager::send(int peer, std::string message) {
  Connection*& connection = peers_[peer].messages;
  if (connection == nullptr) connection = &open(peer, kForMessages);
  if (connection->handshake) {
    connection->held.push_back(std::move(message));
  } else {
    connection->socket.send(message);
  }
}

bool ConnectionManager::is_flushed() const {
  return std::ranges::all_of(connections_, [](const Connection& each) {
    return each.held.empty() && each.socket.is_flushed();
  });
}

std::vector<int> ConnectionManager::contacts() const {
  std::vector<int> ranks;
  for (int peer = 0; peer < std::ssize(peers_); ++peer) {
    if (peers_[peer].messages != nullptr) ranks.push_back(peer);
  }
  return ranks;
}

void ConnectionManager::dial_lanes(int peer, std::size_t count) {
  for (std::size_t& next = peers_[peer].lanes_dialled; next < count; ++next) {
    open(peer, static_cast<int>(next));
  }
}

os::FileDescriptor ConnectionManager::take_connection(int peer, std::size_t lane) {
  auto entry = lanes_.extract({peer, lane});
  return entry ? std::move(entry.mapped()) : os::FileDescriptor();
}

ConnectionManager::Connection& ConnectionManager::open(int peer, int lane) {
  Connection connection{.peer = peer, .lane = lane};
  start_connect(connection);
  return connections_.emplace_back(std::move(connection));
}

void ConnectionManager::start_connect(Connection& connection) {
  const std::vector<os::Route> all = routes(rank_, connection.peer);
  const os::Route& route = all[std::max(connection.lane, 0) % all.size()];
  const transport::Handshake& made = connection.handshake.emplace(
      transport::Handshake::as_client(key_of(connection.peer), route.to, route.from));
  if (made.socket()) os::keep_alive(made.socket(), settings_.host_timeout);
  ++connection.attempts;
}

std::vector<os::PollEvent> ConnectionManager::events() const {
  std::vector<os::PollEvent> events;
  events.reserve(connections_.size());
  for (const Connection& each : connections_) {
    events.push_back(each.handshake ? each.handshake->event() : each.socket.event());
  }
  acceptor_.add_events(events);
  return events;
}

bool ConnectionManager::has_failed_dial() const {
  return std::ranges::any_of(connections_, [](const Connection& each) {
    return each.handshake && !each.handshake->socket();
  });
}

void ConnectionManager::attend(std::span<const os::PollEvent> events) {
  for (os::FileDescriptor& socket : acceptor_.accept_authenticated()) {
    os::keep_alive(socket, settings_.host_timeout);
    connections_.push_back({.socket = transport::FramedSocket(std::move(socket))});
  }
  for (auto each = connections_.begin(); each != connections_.end();) {
    const int socket =
        each->handshake ? each->handshake->event().descriptor() : each->socket.event().descriptor();
    const bool is_quiet = !events.empty() && socket >= 0 && events.front().descriptor() == socket &&
                          !events.front().is_ready();
    if (!events.empty()) events = events.subspan(1);
    each = is_quiet || attend(*each) ? std::next(each) : connections_.erase(each);
  }
}

bool ConnectionManager::attend(Connection& connection) {
  if (connection.handshake) {
    if (!establish(connection, *connection.handshake)) return false;
    if (connection.handshake) return true;
  }
  transport::FramedSocket& socket = connection.socket;
  socket.flush();
  try {
    while (connection.lane == kForMessages) {
      const bool is_known = connection.peer >= 0;
      const auto text = socket.receive(
          is_known ? bootstrap::kMaxPeerInfoBytes * (peer_infos_.size() + 1) : kMaxGreetingLength);
      if (!text) break;
      is_known ? client_.hear(connection.peer, *text) : greet(connection, *text);
    }
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    return lose(connection, {"Garbled message"});
  }
  if (!socket.broken().empty()) return lose(connection, {socket.broken(), socket.was_closed()});
  if (connection.lane == kForMessages || !socket.is_flushed()) return true;
  // Data may wait any time for room at a receiver that is late.
  os::keep_alive(socket.socket());
  lanes_[{connection.peer, connection.lane}] = socket.release();
  return false;
}

bool ConnectionManager::establish(Connection& connection, transport::Handshake& handshake) {
  using enum transport::Handshake::State;
  const transport::Handshake::State state = handshake.advance();
  if (state == in_progress) return true;
  if (state == reset && connection.attempts < kMaxAttempts) {
    start_connect(connection);
    return true;
  }
  if (state != authenticated) {
    const std::vector<os::Route> all = routes(rank_, connection.peer);
    const std::string address = all[std::max(connection.lane, 0) % all.size()].to.text();
    return lose(connection, {handshake.problem() + (state == refused ? "" : ", at " + address),
                             state == refused});
  }
  connection.socket = transport::FramedSocket(handshake.release());
  connection.handshake.reset();
  connection.socket.send(Greeting{rank_, connection.lane}.serialize());
  for (const std::string& message : std::exchange(connection.held, {}))
    connection.socket.send(message);
  return true;
}

bool ConnectionManager::lose(Connection& connection, Disconnect loss) {
  if (connection.peer < 0) return false;
  Peer& peer = peers_[connection.peer];
  if (peer.messages == &connection) peer.messages = nullptr;
  client_.lose(connection.peer, std::move(loss));
  return false;
}

void ConnectionManager::greet(Connection& connection, const std::string& text) {
  const auto [from, lane] = Greeting::parse(text, static_cast<int>(peer_infos_.size()));
  if (from == rank_ || std::cmp_greater_equal(lane, connections_to(from)))
    throw std::out_of_range("a greeting");
  connection.peer = from;
  connection.lane = lane;
  if (lane == kForMessages && peers_[from].messages == nullptr) peers_[from].messages = &connection;
}

}  // namespace ringway::control
