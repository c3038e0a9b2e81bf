#include "control/connection_manager.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "bootstrap/relay.hpp"
#include "os/socket.hpp"
#include "plan/choice.hpp"

namespace ringway::control {
namespace {

/// A server with too many unfinished handshakes drops the oldest, so a client tries several times.
constexpr int kMaxConnectAttempts = 8;
/// The kernel repeats a lost SYN packet only once a second, which gives too few tries within a
/// short host timeout. So the first few attempts are replaced sooner.
constexpr int kQuickRetries = 5;
constexpr Duration kQuickRetryTime = std::chrono::milliseconds{250};

}  // namespace

ConnectionManager::ConnectionManager(const PeerDirectory& directory, Duration host_timeout,
                                     bootstrap::Listeners listeners, Handler& handler)
    : directory_(directory),
      host_timeout_(host_timeout),
      handler_(handler),
      acceptor_(std::move(listeners.acceptor)),
      early_(std::move(listeners.early)),
      peers_(directory.size()) {}

void ConnectionManager::send(int peer, std::string message) {
  Connection*& connection = peers_[peer].control;
  if (connection == nullptr) connection = &open(peer, Greeting::kControl);
  if (connection->handshake) {
    connection->queued.push_back(std::move(message));
  } else {
    connection->socket.send(message);
  }
}

bool ConnectionManager::is_flushed() const {
  return std::ranges::all_of(connections_, [](const Connection& connection) {
    return connection.queued.empty() && connection.socket.is_flushed();
  });
}

std::vector<int> ConnectionManager::connected_peers() const {
  std::vector<int> ranks;
  for (int peer = 0; peer < std::ssize(peers_); ++peer) {
    if (peers_[peer].control != nullptr) ranks.push_back(peer);
  }
  return ranks;
}

void ConnectionManager::open_data_connections(int peer, Circuit circuit, std::size_t count) {
  std::uint8_t& next = peers_[peer].data_connections_opened[static_cast<std::size_t>(circuit)];
  for (; next < count; ++next) open(peer, next, circuit);
}

os::FileDescriptor ConnectionManager::take_data_connection(int peer, Circuit circuit,
                                                           std::size_t index) {
  auto entry = ready_.extract({peer, circuit, index});
  return entry ? std::move(entry.mapped()) : os::FileDescriptor();
}

bool ConnectionManager::awaits_greeting() const {
  return std::ranges::count(connections_, -1, &Connection::peer) > 0;
}

std::vector<os::PollEvent> ConnectionManager::events() const {
  std::vector<os::PollEvent> events;
  events.reserve(connections_.size());
  for (const Connection& connection : connections_) events.push_back(connection.event());
  acceptor_.add_events(events);
  return events;
}

bool ConnectionManager::has_failed_connect() const {
  return std::ranges::any_of(connections_, [](const Connection& connection) {
    return connection.handshake && !connection.handshake->socket() && !connection.retry_at;
  });
}

void ConnectionManager::progress(std::span<const os::PollEvent> events) {
  for (transport::FramedSocket& socket : std::exchange(early_, {})) add_accepted(std::move(socket));
  for (os::FileDescriptor& socket : acceptor_.accept_authenticated())
    add_accepted(transport::FramedSocket(std::move(socket)));
  // The events are in the order of the list. A connection that was added since has no event of its
  // own, and is always advanced.
  for (auto connection = connections_.begin(); connection != connections_.end();) {
    const bool is_idle = !events.empty() && events.front().is_active() &&
                         events.front().descriptor() == connection->event().descriptor() &&
                         !events.front().is_ready();
    if (!events.empty()) events = events.subspan(1);
    connection->socket.check_host();
    const bool is_healthy = !connection->handshake && connection->socket.broken().empty();
    const bool stays = (is_idle && is_healthy) || advance(*connection);
    connection = stays ? std::next(connection) : connections_.erase(connection);
  }
}

void ConnectionManager::add_accepted(transport::FramedSocket socket) {
  socket.watch_host(host_timeout_);
  connections_.push_back({.socket = std::move(socket)});
}

ConnectionManager::Connection& ConnectionManager::open(int peer, int index, Circuit circuit) {
  Connection connection{.peer = peer, .index = index, .circuit = circuit};
  connect(connection);
  return connections_.emplace_back(std::move(connection));
}

void ConnectionManager::connect(Connection& connection) {
  const os::Route route = route_of(connection);
  const transport::Handshake& handshake = connection.handshake.emplace(
      transport::Handshake::as_client(directory_.key_of(connection.peer), route.to, route.from));
  if (handshake.socket()) connection.handshake_timer = {handshake.socket(), host_timeout_};
  connection.retry_at.reset();
  connection.last_attempt = Clock::now();
  ++connection.attempts;
}

void ConnectionManager::retry_if_unanswered(Connection& connection) {
  const os::SilenceTimer earlier = connection.handshake_timer;
  if (earlier.has_heard() || connection.quick_retries == kQuickRetries ||
      Clock::now() - connection.last_attempt < kQuickRetryTime) {
    return;
  }
  ++connection.quick_retries;
  connect(connection);
  connection.handshake_timer.continue_after(earlier);
}

os::Route ConnectionManager::route_of(const Connection& connection) const {
  return directory_.route_to(connection.peer, connection.is_control() ? 0 : connection.index);
}

bool ConnectionManager::advance(Connection& connection) {
  if (connection.handshake) {
    if (!advance_handshake(connection, *connection.handshake)) return false;
    if (connection.handshake) return true;
  }
  transport::FramedSocket& socket = connection.socket;
  socket.flush();
  try {
    receive_messages(connection);
  } catch (const Error&) {
    throw;  // The fault is this rank's, and not the message's.
  } catch (const std::exception&) {
    report_disconnect(connection, {"Malformed control message"});
    return false;
  }
  if (!socket.broken().empty()) {
    report_disconnect(connection, {socket.broken(), socket.was_closed()});
    return false;
  }
  if (connection.is_control() || !socket.is_flushed()) return true;
  // A data connection has no timeout, because a late receiver may leave it full for any time.
  os::keep_alive(socket.socket());
  os::widen_receive_buffer(socket.socket(), plan::kSocketBufferBytes);
  ready_[{connection.peer, connection.circuit, connection.index}] = socket.release();
  handler_.on_data_connection(connection.peer, connection.circuit);
  return false;
}

bool ConnectionManager::retry_or_give_up(Connection& connection, transport::Handshake& handshake) {
  using enum transport::Handshake::State;
  const transport::Handshake::State state = handshake.advance();
  if (state == reset && connection.attempts < kMaxConnectAttempts + connection.quick_retries) {
    connect(connection);
    return true;
  }
  // A link that is down for a moment makes an attempt fail at once.
  if (state == unreachable && connection.last_attempt - connection.opened < host_timeout_) {
    handshake.release();
    connection.retry_at = Clock::now() + os::SilenceTimer::kInterval;
    return true;
  }
  const std::string where = state == refused ? "" : route_of(connection).to.text() + ": ";
  report_disconnect(connection, {where + handshake.problem(), /*is_certain=*/state == refused});
  return false;
}

bool ConnectionManager::advance_handshake(Connection& connection, transport::Handshake& handshake) {
  using enum transport::Handshake::State;
  if (connection.retry_at) {
    if (Clock::now() >= *connection.retry_at) connect(connection);
    return true;
  }
  const transport::Handshake::State state = handshake.advance();
  if (state == in_progress && !connection.handshake_timer.has_expired()) {
    retry_if_unanswered(connection);
    return true;
  }
  if (state != authenticated) return retry_or_give_up(connection, handshake);
  connection.socket = transport::FramedSocket(handshake.release());
  connection.socket.watch_host(host_timeout_);
  connection.handshake.reset();
  connection.socket.send(
      Greeting{directory_.rank(), connection.index, connection.circuit}.serialize());
  connection.send_all(std::exchange(connection.queued, {}));
  return true;
}

/// The loop ends at the greeting of a data connection, because the bytes after it are data.
void ConnectionManager::receive_messages(Connection& connection) {
  // The longest message is a ballot with the sender's peer info and those of all members.
  const std::size_t max_message_bytes = bootstrap::kMaxPeerInfoBytes * (peers_.size() + 1);
  while (connection.is_control()) {
    const bool is_greeted = connection.peer >= 0;
    const auto text =
        connection.socket.receive(is_greeted ? max_message_bytes : bootstrap::kMaxGreetingBytes);
    if (!text) return;
    is_greeted ? handler_.on_message(connection.peer, *text) : read_greeting(connection, *text);
  }
}

void ConnectionManager::read_greeting(Connection& connection, const std::string& text) {
  if (text == bootstrap::kFollowRequest)
    return connection.socket.send(bootstrap::serialize_peer_infos(directory_.peer_infos()));
  const auto [from, index, circuit] = Greeting::parse(text, directory_.size());
  if (from == directory_.rank() ||
      std::cmp_greater_equal(index, directory_.data_connections_to(from))) {
    throw std::out_of_range("a greeting names a connection that cannot exist");
  }
  connection.peer = from;
  connection.index = index;
  connection.circuit = circuit;
  Connection*& control = peers_[from].control;
  if (!connection.is_control() || (control != nullptr && !control->handshake)) return;
  // A peer that is stopped now would never finish the handshake of this rank's own connection.
  if (Connection* const own = std::exchange(control, &connection))
    connection.send_all(std::exchange(own->queued, {}));
}

void ConnectionManager::report_disconnect(Connection& connection, Disconnect disconnect) {
  if (connection.peer < 0) return;
  Peer& peer = peers_[connection.peer];
  if (peer.control == &connection) peer.control = nullptr;
  handler_.on_disconnect(connection.peer, std::move(disconnect));
}

}  // namespace ringway::control
