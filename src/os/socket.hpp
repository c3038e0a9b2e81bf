// Listening, connecting and accepting with non-blocking TCP sockets.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "os/address.hpp"
#include "os/file_descriptor.hpp"
#include "os/poll.hpp"

namespace ringway::os {

inline constexpr Duration kRetryPause = std::chrono::milliseconds{200};

/// Reserves the port without listening. `listen_at` can still take the port, in any process.
FileDescriptor bind_to(const Address& address);
FileDescriptor listen_at(const Address& address);
/// Listens at the first of `ports` that is free. Port 0 lets the system choose. The result is empty
/// if all the ports are in use.
FileDescriptor listen_at(const Address& host, std::span<const int> ports);
/// The result is empty if no connection is waiting. `listener` may be any kind of stream socket.
FileDescriptor accept_from(const FileDescriptor& listener);

/// Begins to connect, and does not wait. If the attempt fails at once, the result is empty and
/// `last_error` gives the cause. It throws if this host lacks a descriptor or a port.
FileDescriptor start_connect(const Address& address,
                             const std::optional<Address>& from = std::nullopt);
/// Waits for the connection that `start_connect` has just begun. Returns the cause of the failure,
/// or an empty string on success.
std::string await_connection(const FileDescriptor& socket, Duration longest);
/// Repeats `attempt`, with exponential backoff, until it returns a socket or the deadline has
/// passed. `attempt` is told how long to wait for one address, and that timeout grows too.
FileDescriptor keep_trying(Deadline deadline,
                           const std::function<FileDescriptor(Duration timeout)>& attempt,
                           Duration longest_pause = kRetryPause);

/// Returns a copy of a Unix socket that an ancestor of this process has passed down as `number`.
/// The result is empty if a wrapper has closed it, even if the number is in use again.
FileDescriptor inherited_socket(int number);

void set_option(const FileDescriptor& socket, int level, int option, int value = 1);

/// Lets the socket hold about `bytes` from the start, as far as `tcp_rmem` allows. By itself, the
/// buffer takes many round trips to grow so far. Memory is used only while data waits in it.
void widen_receive_buffer(const FileDescriptor& socket, std::size_t bytes);

/// Makes the socket refuse more data while `bytes` have not been sent for the first time.
void limit_unsent_bytes(const FileDescriptor& socket, std::size_t bytes);

/// Returns true if the remote kernel lacks some of what was sent, and may still get it. This also
/// sends any acknowledgement that is being delayed, because the other end may be waiting likewise.
bool has_unacknowledged_bytes(const FileDescriptor& socket);

}  // namespace ringway::os
