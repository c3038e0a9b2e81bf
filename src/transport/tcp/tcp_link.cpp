#include "transport/tcp/tcp_link.hpp"

#include <algorithm>

#include "os/socket.hpp"

namespace ringway::transport {
namespace {

/// Stripes begin at multiples of a cache line, and the last stripe takes the remainder.
template <class Byte>
std::span<Byte> stripe(std::span<Byte> payload, std::size_t index, std::size_t stripes) {
  const std::size_t length = payload.size() / stripes / kCacheLine * kCacheLine;
  return payload.subspan(index * length, index + 1 < stripes ? length : std::dynamic_extent);
}

}  // namespace

void TcpLink::add(os::FileDescriptor socket) {
  connections_.push_back({TcpStream(std::move(socket), progress_), oldest_});
}

void TcpLink::set_depth(std::size_t depth) {
  if (!is_flushed()) return;
  if (queue_.size() < depth) queue_.resize(depth);
  depth_ = depth;
}

void TcpLink::send(const call::Signature& signature, std::span<const std::byte> payload,
                   bool payload_stays) {
  Outgoing& message = entry(end_++);
  message.signature = signature;
  message.payload = payload;
  if (flush() || payload_stays || payload.data() == message.memory.data()) return;
  message.payload = {message.memory.reserve(payload.size()), payload.size()};
  std::ranges::copy(payload, message.memory.data());
}

bool TcpLink::flush() {
  oldest_ = end_;
  for (std::size_t index = 0; index < connections_.size(); ++index) {
    auto& [stream, next] = connections_[index];
    for (; next < end_; ++next) {
      const Outgoing& message = entry(next);
      const std::size_t stripes = connections_for(message.payload.size());
      if (index >= stripes) continue;
      if (!stream.send(message.signature, stripe(message.payload, index, stripes))) break;
    }
    oldest_ = std::min(oldest_, next);
  }
  if (oldest_ < end_) return false;
  // An empty queue restarts at its first entry, whose memory is the likeliest to be in the cache.
  oldest_ = end_ = 0;
  for (Connection& connection : connections_) connection.next = 0;
  return true;
}

bool TcpLink::is_delivered() {
  return std::ranges::none_of(connections_, [](const Connection& connection) {
    return os::has_unacknowledged_bytes(connection.stream.socket());
  });
}

std::optional<const std::byte*> TcpLink::receive(std::span<std::byte> room) {
  const std::size_t stripes = connections_for(room.size());
  bool is_complete = true;
  for (std::size_t index = 0; index < stripes; ++index) {
    if (!connections_[index].stream.receive(stripe(room, index, stripes))) is_complete = false;
  }
  if (!is_complete) return std::nullopt;
  return room.data();
}

void TcpLink::consume() {
  for (Connection& connection : connections_) connection.stream.consume();
}

bool TcpLink::is_broken() const {
  return std::ranges::any_of(connections_, &TcpStream::is_broken, &Connection::stream);
}

Duration TcpLink::prepare_to_sleep(std::vector<os::PollEvent>& events) {
  for (const Connection& connection : connections_) {
    if (connection.stream.event().is_active()) events.push_back(connection.stream.event());
  }
  return Duration::max();
}

}  // namespace ringway::transport
