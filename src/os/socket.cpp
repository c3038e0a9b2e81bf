#include "os/socket.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/errors.hpp"
#include "os/socket_io.hpp"

namespace ringway::os {
namespace {

using namespace std::chrono_literals;

/// `keep_trying` doubles the timeout of an attempt whenever an attempt uses all of it.
constexpr Duration kFirstAttemptTimeout = 500ms;
constexpr Duration kMaxAttemptTimeout = 8s;
/// An attempt gets this long even at the deadline, so that it can report a real cause.
constexpr Duration kMinAttemptTimeout = 100ms;
constexpr Duration kMaxRetryPause = 200ms;
/// An idle connection is probed at least this often.
constexpr Duration kMaxProbeInterval = 60s;

void set_option(const FileDescriptor& socket, int level, int option, int value = 1) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0) {
    throw_errno("set a socket option");
  }
}

/// Accepted connections inherit these options from their listener.
FileDescriptor open_socket(const Address& address) {
  FileDescriptor opened("open a socket", [&] {
    return socket(address.raw()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  });
  set_option(opened, IPPROTO_TCP, TCP_NODELAY);
  set_option(opened, SOL_SOCKET, SO_REUSEADDR);
  if (address.is_ipv6()) set_option(opened, IPPROTO_IPV6, IPV6_V6ONLY, /*value=*/0);
  return opened;
}

}  // namespace

FileDescriptor bind_to(const Address& address) {
  FileDescriptor socket = open_socket(address);
  const std::string action = "listen at " + address.text();
  if (bind(socket.get(), address.raw(), address.length()) != 0) throw_errno(action);
  return socket;
}

FileDescriptor listen_at(const Address& address) {
  FileDescriptor socket = bind_to(address);
  const std::string action = "listen at " + address.text();
  if (listen(socket.get(), SOMAXCONN) != 0) throw_errno(action);
  return socket;
}

FileDescriptor listen_at(const Address& host, std::span<const int> ports) {
  for (const int port : ports) {
    const Address address = host.with_port(port);
    const std::string action = "listen at " + address.text();
    FileDescriptor socket = open_socket(address);
    if (bind(socket.get(), address.raw(), address.length()) == 0 &&
        listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
    if (errno != EADDRINUSE) throw_errno(action);
  }
  return {};
}

FileDescriptor accept_from(const FileDescriptor& listener) {
  FileDescriptor accepted(
      [&] { return accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!accepted && !would_block() && errno != ECONNABORTED) throw_errno("accept a connection");
  return accepted;
}

FileDescriptor start_connect(const Address& address, const std::optional<Address>& from) {
  FileDescriptor socket = open_socket(address);
  if (from) set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
  const bool is_bound = !from || bind(socket.get(), from->with_port(0).raw(), from->length()) == 0;
  int error = is_bound && connect(socket.get(), address.raw(), address.length()) == 0 ? 0 : errno;
  if (error == 0 || error == EINPROGRESS) {
    // Connecting to a free local port can connect a socket to itself.
    if (Address::local_end(socket).text() != address.text()) return socket;
    error = ECONNREFUSED;
  }
  socket = {};
  errno = error;
  return {};
}

std::string await_connection(const FileDescriptor& socket, Duration longest) {
  if (!socket) return std::generic_category().message(errno);
  PollEvent event(socket.get(), {.write = true});
  wait_interruptibly({&event, 1}, longest);
  int error = ETIMEDOUT;
  socklen_t length = sizeof error;
  if (event.is_ready()) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  return error == 0 ? "" : std::generic_category().message(error);
}

FileDescriptor keep_trying(Deadline deadline,
                           const std::function<FileDescriptor(Duration timeout)>& attempt) {
  Duration timeout = kFirstAttemptTimeout;
  for (Duration pause = 1ms;; pause = std::min(2 * pause, kMaxRetryPause)) {
    const Deadline start = Clock::now();
    FileDescriptor socket = attempt(std::clamp(deadline - start, kMinAttemptTimeout, timeout));
    if (socket || Clock::now() >= deadline) return socket;
    if (Clock::now() - start >= timeout) timeout = std::min(2 * timeout, kMaxAttemptTimeout);
    wait_interruptibly({}, std::min(pause, deadline - Clock::now()));
  }
}

void keep_alive(const FileDescriptor& socket, Duration timeout) {
  // With a timeout, probing starts after a quarter of it, and then repeats every second.
  const bool has_timeout = timeout > Duration::zero();
  const Duration idle =
      has_timeout ? std::clamp<Duration>(timeout / 4, 1s, kMaxProbeInterval) : kMaxProbeInterval;
  const Duration interval = has_timeout ? Duration{1s} : kMaxProbeInterval;
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle / 1s));
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval / 1s));
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(timeout / 1ms));
}

}  // namespace ringway::os
