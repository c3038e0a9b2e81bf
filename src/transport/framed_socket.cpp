#include "transport/framed_socket.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace ringway {

void FramedSocket::send(std::string_view message) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(message.size()));
  outgoing_.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  flush();
}

bool FramedSocket::flush() {
  while (!outgoing_.empty()) {
    const ssize_t sent = ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
    if (sent < 0 && would_block()) return false;
    if (sent < 0) {
      // On a connection that once worked, the peer's last words may still be there to read.
      if (!has_sent_) broken_ = std::generic_category().message(errno);
      outgoing_.clear();
    } else {
      has_sent_ = true;
      outgoing_.erase(0, sent);
    }
  }
  return true;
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
  const auto events = static_cast<short>(outgoing_.empty() ? POLLIN : POLLIN | POLLOUT);
  return {broken_.empty() ? socket_.get() : -1, events, 0};
}

bool FramedSocket::fill(std::size_t size) {
  std::array<char, 4096> block{};
  while (broken_.empty() && incoming_.size() < size) {
    const ssize_t got =
        recv(socket_.get(), block.data(), std::min(block.size(), size - incoming_.size()), 0);
    if (got > 0) {
      incoming_.append(block.data(), got);
    } else if (got == 0) {
      broken_ = "Connection closed";
    } else if (would_block()) {
      break;
    } else {
      broken_ = std::generic_category().message(errno);
    }
  }
  return incoming_.size() >= size;
}

}  // namespace ringway
