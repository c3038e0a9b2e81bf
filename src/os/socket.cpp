#include "os/socket.hpp"

#include <netinet/tcp.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/errors.hpp"
#include "base/interruption.hpp"

namespace ringway::os {
namespace {

using namespace std::chrono_literals;

void turn_on(const FileDescriptor& socket, int level, int option, int value = 1) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0) {
    throw_errno("set up a socket");
  }
}

/// Accepted connections inherit the options of their listener.
FileDescriptor open_socket(const Address& address) {
  FileDescriptor opened("open a socket", [&] {
    return socket(address.raw()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  });
  turn_on(opened, IPPROTO_TCP, TCP_NODELAY);
  turn_on(opened, SOL_SOCKET, SO_REUSEADDR);
  if (address.is_ipv6()) turn_on(opened, IPPROTO_IPV6, IPV6_V6ONLY, /*value=*/0);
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

FileDescriptor start_connect(const Address& address, const std::optional<Address>& from) {
  FileDescriptor socket = open_socket(address);
  if (from) turn_on(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
  const bool is_bound = !from || bind(socket.get(), from->with_port(0).raw(), from->length()) == 0;
  int error = is_bound && connect(socket.get(), address.raw(), address.length()) == 0 ? 0 : errno;
  if (error == 0 || error == EINPROGRESS) {
    // Dialling a free local port can connect a socket to itself.
    if (Address::local_end(socket).text() != address.text()) return socket;
    error = ECONNREFUSED;
  }
  socket = {};
  errno = error;
  return {};
}

std::string await_connection(const FileDescriptor& socket, Duration longest) {
  if (!socket) return std::generic_category().message(errno);
  pollfd event{socket.get(), POLLOUT, 0};
  wait_interruptibly({&event, 1}, longest);
  int error = ETIMEDOUT;
  socklen_t length = sizeof error;
  if (event.revents != 0) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  return error == 0 ? "" : std::generic_category().message(error);
}

FileDescriptor keep_trying(Deadline deadline,
                           const std::function<FileDescriptor(Duration patience)>& attempt) {
  Duration patience = 500ms;
  for (Duration pause = 1ms;; pause = std::min<Duration>(2 * pause, 200ms)) {
    const Deadline start = Clock::now();
    FileDescriptor socket = attempt(std::clamp<Duration>(deadline - start, 100ms, patience));
    if (socket || Clock::now() >= deadline) return socket;
    if (Clock::now() - start >= patience) patience = std::min<Duration>(2 * patience, 8s);
    wait_interruptibly({}, std::min(pause, deadline - Clock::now()));
  }
}

void keep_alive(const FileDescriptor& socket, Duration silence) {
  const bool is_watched = silence > Duration::zero();
  const auto idle = static_cast<int>(std::clamp<Duration>(silence / 4, 1s, 60s) / 1s);
  turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  turn_on(socket, IPPROTO_TCP, TCP_KEEPIDLE, is_watched ? idle : 60);
  turn_on(socket, IPPROTO_TCP, TCP_KEEPINTVL, is_watched ? 1 : 60);
  turn_on(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(silence / 1ms));
}

FileDescriptor accept_from(const FileDescriptor& listener) {
  FileDescriptor accepted(
      [&] { return accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!accepted && !would_block() && errno != ECONNABORTED) throw_errno("accept a connection");
  return accepted;
}

void wait_for(std::span<pollfd> events, Duration longest) {
  const auto rounded = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Duration>(longest, Duration::zero(), std::chrono::hours{1}));
  if (poll(events.data(), events.size(), static_cast<int>(rounded.count())) < 0 && errno != EINTR) {
    throw_errno("wait for sockets");
  }
}

void wait_interruptibly(std::span<pollfd> events, Duration longest) {
  const Deadline deadline = Clock::now() + longest;
  do {
    throw_if_interrupted();
    wait_for(events, std::min(deadline - Clock::now(), kInterruptionInterval));
  } while (std::ranges::all_of(events, [](const pollfd& event) { return event.revents == 0; }) &&
           Clock::now() < deadline);
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

WakeupFd::WakeupFd()
    : descriptor_("make an event", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); }) {}

void WakeupFd::raise() const { eventfd_write(descriptor_.get(), 1); }

void WakeupFd::clear() const {
  eventfd_t count = 0;
  eventfd_read(descriptor_.get(), &count);
}

}  // namespace ringway::os
