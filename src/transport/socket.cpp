#include "transport/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/errors.hpp"

namespace ringway {
namespace {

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
  return opened;
}

}  // namespace

std::string Address::host_of(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw_invalid("the address '{}' is not of the form host:port", text);
  }
  const std::string host(text.substr(0, colon));
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

std::vector<Address> Address::resolve(std::string_view text) {
  const std::string host = host_of(text);
  const int port = parse_integer(fmt::format("in the address '{}', the port", text),
                                 text.substr(text.rfind(':') + 1), 1, 65535);

  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw_invalid("cannot resolve the address '{}': {}", text, gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Address& address = addresses.emplace_back();
    std::memcpy(&address.storage_, entry->ai_addr, entry->ai_addrlen);
    address.length_ = entry->ai_addrlen;
  }
  return addresses;
}

Address Address::loopback() { return resolve("127.0.0.1:1").front().any_port(); }

Address Address::local_end(const FileDescriptor& socket) {
  Address address;
  if (getsockname(socket.get(), address.raw_mutable(), &address.length_) != 0) {
    throw_errno("read a socket's address");
  }
  return address;
}

Address Address::remote_end(const FileDescriptor& socket) {
  Address address;
  if (getpeername(socket.get(), address.raw_mutable(), &address.length_) != 0) {
    throw_errno("read a peer's address");
  }
  return address;
}

std::string Address::text() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(raw(), length_, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage_.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                        : fmt::format("{}:{}", host.data(), port.data());
}

Address Address::any_port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  Address address = *this;
  std::memset(reinterpret_cast<char*>(&address.storage_) + offsetof(sockaddr_in, sin_port), 0,
              sizeof(in_port_t));
  return address;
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

FileDescriptor dial(const Address& address) {
  FileDescriptor socket = open_socket(address);
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  connect(socket.get(), address.raw(), address.length());
  return socket;
}

std::string await_connection(const FileDescriptor& socket, Duration longest) {
  pollfd event{socket.get(), POLLOUT, 0};
  wait_for({&event, 1}, longest);
  int error = ETIMEDOUT;
  socklen_t length = sizeof error;
  if (event.revents != 0) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  // An attempt that failed at once has left no error behind.
  if (error == 0 && (event.revents & POLLHUP) != 0) error = ENETUNREACH;
  return error == 0 ? "" : std::generic_category().message(error);
}

void keep_alive(const FileDescriptor& socket) {
  turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  turn_on(socket, IPPROTO_TCP, TCP_KEEPIDLE, /*value=*/60);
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

bool would_block() { return errno == EAGAIN || errno == EINTR; }

Alarm::Alarm()
    : descriptor_("make an event", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); }) {}

void Alarm::raise() const { eventfd_write(descriptor_.get(), 1); }

void Alarm::clear() const {
  eventfd_t count = 0;
  eventfd_read(descriptor_.get(), &count);
}

}  // namespace ringway
