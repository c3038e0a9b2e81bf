#include "transport/tcp/tcp_stream.hpp"

#include <algorithm>
#include <bit>

#include "os/socket_io.hpp"

namespace ringway::transport {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are sent without conversion");

/// The padding makes the message a whole number of cache lines. The kernel packs messages end to
/// end, and some CPUs copy several times slower between addresses that are aligned differently.
std::size_t header_bytes(std::size_t payload_bytes) {
  return round_up(sizeof(call::Signature) + payload_bytes, kCacheLine) - payload_bytes;
}

}  // namespace

void TcpStream::send(const call::Signature& signature, std::span<const std::byte> payload,
                     bool payload_stays) {
  Outgoing& message = queue_[(oldest_ + queued_++) % queue_.size()];
  message.header.signature = signature;
  message.unsent_header =
      std::as_bytes(std::span{&message.header, 1}).first(header_bytes(payload.size()));
  message.unsent_payload = payload;
  if (flush() || payload_stays) return;
  message.copy.assign(message.unsent_payload.begin(), message.unsent_payload.end());
  message.unsent_payload = message.copy;
}

bool TcpStream::flush() {
  while (queued_ > 0 && send_more(queue_[oldest_])) {
    // An empty queue restarts at its first entry, so that few entries ever allocate a copy.
    oldest_ = --queued_ == 0 ? 0 : (oldest_ + 1) % queue_.size();
  }
  return queued_ == 0;
}

bool TcpStream::send_more(Outgoing& message) {
  const os::IoResult sent =
      os::send_some(socket_.get(), message.unsent_header, message.unsent_payload);
  if (sent.bytes == 0) {
    cannot_send_ = sent.failed();
    return false;
  }
  *progress_ += sent.bytes;
  const std::size_t of_header = std::min(sent.bytes, message.unsent_header.size());
  message.unsent_header = message.unsent_header.subspan(of_header);
  message.unsent_payload = message.unsent_payload.subspan(sent.bytes - of_header);
  return message.unsent_header.empty() && message.unsent_payload.empty();
}

bool TcpStream::receive(std::span<std::byte> payload) {
  const std::span header =
      std::as_writable_bytes(std::span{&header_, 1}).first(header_bytes(payload.size()));
  const std::size_t total = header.size() + payload.size();
  if (received_ < total) {
    const std::size_t of_header = std::min(received_, header.size());
    const os::IoResult more = os::receive_some(socket_.get(), header.subspan(of_header),
                                               payload.subspan(received_ - of_header));
    received_ += more.bytes;
    *progress_ += more.bytes;
    if (more.failed()) cannot_receive_ = true;
  }
  awaiting_ = received_ < total;
  return !awaiting_;
}

os::PollEvent TcpStream::event() const {
  if (is_broken()) return {};
  return {socket_.get(), {.read = awaiting_, .write = queued_ > 0}};
}

}  // namespace ringway::transport
