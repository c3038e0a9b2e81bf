#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

#include "os/socket.hpp"
#include "transport/tls/tls.hpp"

namespace ringway::transport {

/// Small messages, each behind its length, over a socket that never blocks. It reads no further
/// than the end of a message, so the socket can be put to another use after any one.
class FramedSocket {
 public:
  explicit FramedSocket(os::FileDescriptor socket, std::unique_ptr<TlsSession> tls = nullptr)
      : socket_(std::move(socket)), tls_(std::move(tls)) {}

  /// Queues the message and sends what it can.
  void send(std::string_view message);
  /// Returns whether nothing is left that could still be sent.
  bool flush();
  [[nodiscard]] bool is_flushed() const { return outgoing_.empty(); }
  /// A whole message, if one has arrived. One longer than `limit` breaks the connection.
  std::optional<std::string> receive(std::size_t limit);

  /// Why nothing more will arrive. Empty while the connection works.
  [[nodiscard]] const std::string& broken() const { return broken_; }
  /// Whether the other end's host ended it, and it did not just fall silent.
  [[nodiscard]] bool was_closed() const {
    return error_ == 0 || error_ == ECONNRESET || error_ == EPIPE;
  }
  [[nodiscard]] pollfd event() const;
  [[nodiscard]] const os::FileDescriptor& socket() const { return socket_; }
  [[nodiscard]] const TlsSession& tls() const { return *tls_; }
  os::FileDescriptor release() { return std::move(socket_); }

 private:
  // Both return the bytes dealt with, and 0 if that is all for now.
  std::size_t write(std::string_view bytes);
  std::size_t read(std::span<char> bytes);
  bool fill(std::size_t size);

  os::FileDescriptor socket_;
  std::unique_ptr<TlsSession> tls_;
  std::string incoming_;
  std::string outgoing_;
  std::string broken_;
  int error_ = 0;  // The first, which the system reports only once.
};

}  // namespace ringway::transport
