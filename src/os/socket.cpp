#include "os/socket.hpp"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/errors.hpp"
#include "os/limits.hpp"
#include "os/process.hpp"
#include "os/socket_io.hpp"

namespace ringway::os {
namespace {

using namespace std::chrono_literals;

/// `keep_trying` doubles the timeout of an attempt whenever an attempt uses all of it.
constexpr Duration kFirstAttemptTimeout = 500ms;
constexpr Duration kMaxAttemptTimeout = 8s;
/// An attempt gets this long even at the deadline, so that it can report a real cause.
constexpr Duration kMinAttemptTimeout = 100ms;

/// Accepted connections inherit these options from their listener.
FileDescriptor open_socket(const Address& address) {
  FileDescriptor opened("open a socket", [&] {
    return socket(address.raw()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  });
  set_option(opened, IPPROTO_TCP, TCP_NODELAY);
  set_option(opened, SOL_SOCKET, SO_REUSEADDR);
  if (address.is_ipv6()) set_option(opened, IPPROTO_IPV6, IPV6_V6ONLY, /*value=*/0);
  // Loopback has no congestion, so BBR's pacing only slows it down. Reno never paces, and any user
  // may choose it. It must be chosen now, because a connection that began with BBR stays paced.
  constexpr std::string_view kUnpaced = "reno";
  if (address.is_loopback())
    setsockopt(opened.get(), IPPROTO_TCP, TCP_CONGESTION, kUnpaced.data(), kUnpaced.size());
  return opened;
}

/// Linux reports the network errors of a new connection through `accept`. They do not concern the
/// listener, and accept(2) says to try again.
bool concerns_only_the_client(int error) {
  constexpr std::array kErrors{ECONNABORTED, ENETDOWN, EPROTO,       ENOPROTOOPT,
                               EHOSTDOWN,    ENONET,   EHOSTUNREACH, EOPNOTSUPP,
                               ENETUNREACH,  EPERM,    ETIMEDOUT};
  return std::ranges::count(kErrors, error) > 0;
}

}  // namespace

void set_option(const FileDescriptor& socket, int level, int option, int value) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0) {
    throw_errno("set a socket option");
  }
}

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
  if (!accepted && !would_block() && !concerns_only_the_client(errno))
    throw_errno_or_limit("accept a connection");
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
  // The same error also means that this host has no address from which to reach the other. Looking
  // for one fails with EAGAIN if that needs a port too.
  if (error == EADDRNOTAVAIL && is_bound && (Address::source_for(address) || errno == EAGAIN)) {
    throw Error(ErrorCode::system,
                fmt::format("cannot connect to {}: this host is out of local ports; widen their "
                            "range (net.ipv4.ip_local_port_range)",
                            address.text()));
  }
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
                           const std::function<FileDescriptor(Duration timeout)>& attempt,
                           Duration longest_pause) {
  Duration timeout = kFirstAttemptTimeout;
  for (Duration pause = longest_pause / 256;; pause = std::min(2 * pause, longest_pause)) {
    const Deadline start = Clock::now();
    FileDescriptor socket = attempt(std::clamp(deadline - start, kMinAttemptTimeout, timeout));
    if (socket || Clock::now() >= deadline) return socket;
    if (Clock::now() - start >= timeout) timeout = std::min(2 * timeout, kMaxAttemptTimeout);
    wait_interruptibly({}, std::min(pause, deadline - Clock::now()));
  }
}

FileDescriptor inherited_socket(int number) {
  int family = AF_UNSPEC;
  socklen_t length = sizeof family;
  getsockopt(number, SOL_SOCKET, SO_DOMAIN, &family, &length);
  ucred peer{};
  length = sizeof peer;
  if (family != AF_UNIX || getsockopt(number, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
    return {};
  // Inside a container, a process outside it has the id 0.
  if (peer.pid != 0 && std::ranges::count(ancestors(), peer.pid) == 0) return {};
  return {"copy a socket", [&] { return fcntl(number, F_DUPFD_CLOEXEC, 0); }};
}

void widen_receive_buffer(const FileDescriptor& socket, std::size_t bytes) {
  // SO_RCVBUF would turn the kernel's tuning off. Raising the low-water mark also grows the buffer,
  // and lowering it again does not shrink it.
  set_option(socket, SOL_SOCKET, SO_RCVLOWAT, static_cast<int>(bytes));
  set_option(socket, SOL_SOCKET, SO_RCVLOWAT, 1);
}

void limit_unsent_bytes(const FileDescriptor& socket, std::size_t bytes) {
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(bytes));
}

bool has_unacknowledged_bytes(const FileDescriptor& socket) {
  constexpr int kClosed = 7;  // The kernel's headers do not export the states of TCP.
  const int enable = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_QUICKACK, &enable, sizeof enable);
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length);
  return info.tcpi_state != kClosed && (info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0);
}

}  // namespace ringway::os
