#include "transport/tcp/tcp_stream.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>

namespace ringway::transport {
namespace {

static_assert(std::endian::native == std::endian::little, "elements travel as they lie in memory");

/// Makes the message a whole number of cache lines. The kernel packs what it sends end to end, and
/// some processors copy several times slower between addresses that are aligned differently.
std::size_t head_bytes(std::size_t payload_bytes) {
  return round_up(sizeof(call::Signature) + payload_bytes, kCacheLine) - payload_bytes;
}

/// The rest of a head and then of a payload, for one system call.
class Remainder {
 public:
  Remainder(std::span<const std::byte> head, std::span<const std::byte> payload)
      : parts_{as_part(head), as_part(payload)} {
    header_.msg_iov = parts_.data();
    header_.msg_iovlen = parts_.size();
  }
  msghdr* header() { return &header_; }

 private:
  static iovec as_part(std::span<const std::byte> bytes) {
    return {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }

  std::array<iovec, 2> parts_;
  msghdr header_{};
};

}  // namespace

void TcpStream::send(const call::Signature& signature, std::span<const std::byte> payload,
                     bool payload_stays) {
  Outgoing& message = queue_[(oldest_ + queued_++) % queue_.size()];
  message.head.signature = signature;
  message.unsent_head = message.head.first(head_bytes(payload.size()));
  message.unsent = payload;
  if (flush() || payload_stays) return;
  message.copy.assign(message.unsent.begin(), message.unsent.end());
  message.unsent = message.copy;
}

bool TcpStream::flush() {
  while (queued_ > 0 && push(queue_[oldest_])) {
    // Starting again from the front keeps few of the copies in use.
    oldest_ = --queued_ == 0 ? 0 : (oldest_ + 1) % queue_.size();
  }
  return queued_ == 0;
}

bool TcpStream::push(Outgoing& message) {
  Remainder rest(message.unsent_head, message.unsent);
  const ssize_t sent = sendmsg(socket_.get(), rest.header(), MSG_NOSIGNAL);
  if (sent < 0) {
    cannot_send_ = !os::would_block();
    return false;
  }
  *progress_ += sent;
  const auto of_head = std::min<std::size_t>(sent, message.unsent_head.size());
  message.unsent_head = message.unsent_head.subspan(of_head);
  message.unsent = message.unsent.subspan(sent - of_head);
  return message.unsent_head.empty() && message.unsent.empty();
}

bool TcpStream::receive(std::span<std::byte> payload) {
  const std::span head = head_.first(head_bytes(payload.size()));
  const std::size_t whole = head.size() + payload.size();
  if (received_ < whole) {
    const std::size_t of_head = std::min(received_, head.size());
    Remainder rest(head.subspan(of_head), payload.subspan(received_ - of_head));
    const ssize_t got = recvmsg(socket_.get(), rest.header(), 0);
    if (got > 0) {
      received_ += got;
      *progress_ += got;
    } else if (got == 0 || !os::would_block()) {
      cannot_receive_ = true;
    }
  }
  awaiting_ = received_ < whole;
  return !awaiting_;
}

pollfd TcpStream::event() const {
  const auto events = static_cast<short>((awaiting_ ? POLLIN : 0) | (queued_ > 0 ? POLLOUT : 0));
  return {events == 0 || is_broken() ? -1 : socket_.get(), events, 0};
}

}  // namespace ringway::transport
