// Non-blocking TCP sockets.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace ringway {

class Address {
 public:
  /// All the addresses of "host:port" or "[IPv6]:port"; at least one.
  static std::vector<Address> resolve(std::string_view text);
  /// The host in such a text.
  static std::string host_of(std::string_view text);
  static Address loopback();
  static Address local_end(const FileDescriptor& socket);
  static Address remote_end(const FileDescriptor& socket);

  /// Numeric, and accepted by `resolve`.
  [[nodiscard]] std::string text() const;
  /// The same interface, with the port left to the system.
  [[nodiscard]] Address any_port() const;

  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t length() const { return length_; }

 private:
  sockaddr* raw_mutable() { return reinterpret_cast<sockaddr*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t length_ = sizeof storage_;
};

/// Holds the port without listening; `listen_at` can still take it.
FileDescriptor bind_to(const Address& address);
FileDescriptor listen_at(const Address& address);
/// Only begins to connect. A failure shows when the socket is first written.
FileDescriptor dial(const Address& address);
/// Waits for a dialled connection, and returns why it was not made; nothing if it was.
std::string await_connection(const FileDescriptor& socket, Duration longest);
/// Probes a connection that is idle, which finds a dead peer and keeps firewalls from forgetting
/// it.
void keep_alive(const FileDescriptor& socket);
/// Empty if no connection is waiting. Serves any kind of stream socket.
FileDescriptor accept_from(const FileDescriptor& listener);

/// Sleeps until one of the events, or for `longest`.
void wait_for(std::span<pollfd> events, Duration longest);

/// Whether errno only says to try again later.
bool would_block();

/// Wakes a thread that includes `event` in its `wait_for`.
class Alarm {
 public:
  Alarm();
  [[nodiscard]] pollfd event() const { return {descriptor_.get(), POLLIN, 0}; }
  void raise() const;
  void clear() const;

 private:
  FileDescriptor descriptor_;
};

}  // namespace ringway
