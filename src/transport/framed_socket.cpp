#include "transport/framed_socket.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace ringway::transport {

void FramedSocket::send(std::string_view message) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(message.size()));
  outgoing_.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  flush();
}

bool FramedSocket::flush() {
  std::string_view rest = outgoing_;
  for (std::size_t sent = 1; sent > 0 && !rest.empty(); rest.remove_prefix(sent))
    sent = write(rest);
  outgoing_.erase(0, outgoing_.size() - rest.size());
  return outgoing_.empty();
}

std::optional<std::string> FramedSocket::receive(std::size_t limit) {
  std::uint32_t length = 0;
  if (!fill(sizeof length)) return std::nullopt;
  std::memcpy(&length, incoming_.data(), sizeof length);
  length = ntohl(length);
  if (length > limit) broken_ = "the other side does not speak Ringway's protocol";
  if (length > limit || !fill(sizeof length + length)) return std::nullopt;
  return std::exchange(incoming_, {}).substr(sizeof length);
}

pollfd FramedSocket::event() const {
  const bool needs_room = tls_ ? tls_->needs_room(!outgoing_.empty()) : !outgoing_.empty();
  const auto events = static_cast<short>(needs_room ? POLLIN | POLLOUT : POLLIN);
  return {broken_.empty() ? socket_.get() : -1, events, 0};
}

std::size_t FramedSocket::write(std::string_view bytes) {
  if (tls_) {
    const std::size_t sent = tls_->write(bytes);
    return tls_->failure().empty() ? sent : bytes.size();
  }
  const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0) return sent;
  if (os::would_block()) return 0;
  // The peer's last words may still be there to read, so only reading finds it broken.
  if (error_ == 0) error_ = errno;
  return bytes.size();
}

std::size_t FramedSocket::read(std::span<char> bytes) {
  if (tls_) {
    const std::size_t got = tls_->read(bytes);
    broken_ = tls_->failure();
    return got;
  }
  const ssize_t got = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (got == 0 || (got < 0 && !os::would_block())) {
    if (got < 0 && error_ == 0) error_ = errno;
    broken_ = was_closed() ? "Connection closed" : std::generic_category().message(error_);
  }
  return std::max<ssize_t>(got, 0);
}

bool FramedSocket::fill(std::size_t size) {
  std::array<char, 16 * kKiB> block;  // NOLINT(*-member-init): only what was read is used.
  while (broken_.empty() && incoming_.size() < size) {
    const std::size_t got = read({block.data(), std::min(block.size(), size - incoming_.size())});
    if (got == 0) break;
    incoming_.append(block.data(), got);
  }
  return incoming_.size() >= size;
}

}  // namespace ringway::transport
