// Non-blocking TCP sockets.
#pragma once

#include <poll.h>

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/units.hpp"
#include "os/address.hpp"
#include "os/file_descriptor.hpp"

namespace ringway::os {

/// Holds the port without listening; `listen_at` can still take it.
FileDescriptor bind_to(const Address& address);
FileDescriptor listen_at(const Address& address);
/// At the first of the ports that is free, of which 0 is any. Empty if all are taken.
FileDescriptor listen_at(const Address& host, std::span<const int> ports);

/// Only begins to connect. If that fails at once, the result is empty and errno says why.
FileDescriptor start_connect(const Address& address,
                             const std::optional<Address>& from = std::nullopt);
/// Waits for a dialled connection, and returns why it was not made; nothing if it was.
std::string await_connection(const FileDescriptor& socket, Duration longest);
/// Repeats `attempt`, with growing pauses, until it gives a socket or the deadline has passed. Its
/// argument is how long to wait for one address, which grows too.
FileDescriptor keep_trying(Deadline deadline,
                           const std::function<FileDescriptor(Duration patience)>& attempt);

/// Probes a connection that is idle, which keeps firewalls from forgetting it. Given a `silence`,
/// it breaks once the other kernel has acknowledged nothing, or had no room, for that long.
void keep_alive(const FileDescriptor& socket, Duration silence = {});
/// Empty if no connection is waiting. Serves any kind of stream socket.
FileDescriptor accept_from(const FileDescriptor& listener);

/// Sleeps until one of the events, or for `longest`.
void wait_for(std::span<pollfd> events, Duration longest);
/// The same, but it throws if this thread is interrupted.
void wait_interruptibly(std::span<pollfd> events, Duration longest);

/// Whether errno only says to try again later.
bool would_block();

/// Wakes a thread that includes `event` in its `wait_for`.
class WakeupFd {
 public:
  WakeupFd();
  [[nodiscard]] pollfd event() const { return {descriptor_.get(), POLLIN, 0}; }
  void raise() const;
  void clear() const;

 private:
  FileDescriptor descriptor_;
};

}  // namespace ringway::os
