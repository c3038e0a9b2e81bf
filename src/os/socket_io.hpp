// Sending and receiving on a non-blocking stream socket. Each function is one system call, and none
// raises SIGPIPE. They are inline because the TCP transport calls them for every message, and
// because the TLS module does not link this layer.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <system_error>

namespace ringway::os {

/// The outcome of one send or receive. No bytes and no error means that the caller must try later.
struct IoResult {
  std::size_t bytes = 0;
  std::errc error{};  ///< The end of the stream is reported as `connection_reset`.

  [[nodiscard]] bool failed() const { return error != std::errc{}; }
};

/// Returns the cause of this thread's latest failed system call.
inline std::errc last_error() { return static_cast<std::errc>(errno); }

/// Returns true if this thread's latest failed system call only has to be repeated later.
inline bool would_block() { return errno == EAGAIN || errno == EINTR; }

namespace detail {

inline IoResult send_result(ssize_t returned) {
  if (returned >= 0) return {.bytes = static_cast<std::size_t>(returned)};
  return would_block() ? IoResult{} : IoResult{.error = last_error()};
}

inline IoResult receive_result(ssize_t returned) {
  return returned == 0 ? IoResult{.error = std::errc::connection_reset} : send_result(returned);
}

inline iovec as_iovec(std::span<const std::byte> bytes) {
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

inline msghdr as_message(std::span<iovec> parts) {
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return message;
}

}  // namespace detail

inline IoResult send_some(int socket, std::span<const std::byte> bytes) {
  return detail::send_result(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

/// Sends from `first` and then from `second`.
inline IoResult send_some(int socket, std::span<const std::byte> first,
                          std::span<const std::byte> second) {
  std::array parts{detail::as_iovec(first), detail::as_iovec(second)};
  const msghdr message = detail::as_message(parts);
  return detail::send_result(sendmsg(socket, &message, MSG_NOSIGNAL));
}

/// `room` must not be empty.
inline IoResult receive_some(int socket, std::span<std::byte> room) {
  return detail::receive_result(recv(socket, room.data(), room.size(), 0));
}

/// Fills `first` and then `second`. At least one of them must have room.
inline IoResult receive_some(int socket, std::span<std::byte> first, std::span<std::byte> second) {
  std::array parts{detail::as_iovec(first), detail::as_iovec(second)};
  msghdr message = detail::as_message(parts);
  return detail::receive_result(recvmsg(socket, &message, 0));
}

}  // namespace ringway::os
