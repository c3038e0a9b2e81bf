#include "transport/tcp/tcp_link.hpp"

#include <algorithm>
#include <utility>

#include "os/socket.hpp"

namespace ringway::transport {
namespace {

/// A connection takes no further stripe while its socket has this much left to send. A slow
/// connection then has little to catch up at the end of a call.
constexpr std::size_t kMaxUnsentBytes = 512 * kKiB;

/// Stripes begin at multiples of a cache line, and the last stripe takes the remainder.
template <class Byte>
std::span<Byte> stripe(std::span<Byte> payload, std::size_t index, std::size_t stripes) {
  const std::size_t length = payload.size() / stripes / kCacheLine * kCacheLine;
  return payload.subspan(index * length, index + 1 < stripes ? length : std::dynamic_extent);
}

}  // namespace

void TcpLink::add(os::FileDescriptor socket) {
  if (stripes_ > 1) os::limit_unsent_bytes(socket, kMaxUnsentBytes);
  connections_.push_back({TcpStream(std::move(socket), progress_)});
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

/// Returns true if the connection has finished a stripe, and so may take another.
bool TcpLink::send_stripe(std::size_t index) {
  auto& [stream, sending, is_full] = connections_[index];
  if (is_full) return false;
  if (!sending) {
    if (next_.message == end_) return false;
    const std::size_t stripes = connections_for(entry(next_.message).payload.size());
    if (index >= stripes) return false;
    sending = next_;
    ++next_.number;
    if (++next_.index == stripes) next_ = {next_.message + 1, 0, next_.number};
  }
  const Outgoing& message = entry(sending->message);
  const std::size_t stripes = connections_for(message.payload.size());
  is_full = !stream.send({message.signature, sending->number},
                         stripe(message.payload, sending->index, stripes));
  if (!is_full) sending.reset();
  return !is_full;
}

bool TcpLink::flush() {
  // The connections take turns, so that those with room get equal parts.
  for (bool has_moved = true; has_moved;) {
    const std::uint64_t before = next_.number;
    has_moved = false;
    for (std::size_t index = 0; index < connections_.size(); ++index)
      has_moved |= send_stripe(index);
    has_moved |= next_.number != before;
  }
  oldest_ = next_.message;
  for (Connection& connection : connections_) {
    connection.is_full = false;
    if (connection.sending) oldest_ = std::min(oldest_, connection.sending->message);
  }
  if (oldest_ < end_) return false;
  // An empty queue restarts at its first entry, whose memory is the likeliest to be in the cache.
  oldest_ = end_ = next_.message = 0;
  return true;
}

bool TcpLink::is_delivered() {
  return std::ranges::none_of(connections_, [](const Connection& connection) {
    return os::has_unacknowledged_bytes(connection.stream.socket());
  });
}

void TcpLink::receive_stripes(TcpStream& stream, std::span<std::byte> room) {
  while (arrived_ < expected_) {
    const StripeLabel* const label = stream.receive_label();
    if (label == nullptr) return;
    const std::uint64_t index = label->number - first_number_;
    if (index >= expected_) return;
    if (!arriving_) arriving_ = label->signature;
    if (!stream.receive(stripe(room, index, expected_))) return;
    stream.consume();
    ++arrived_;
  }
}

std::optional<const std::byte*> TcpLink::receive(std::span<std::byte> room) {
  expected_ = connections_for(room.size());
  if (expected_ > 1) {
    for (Connection& connection : connections_) receive_stripes(connection.stream, room);
  } else if (arrived_ == 0) {
    // The only stripe is next on the first connection, so one system call reads all of it.
    TcpStream& stream = connections_.front().stream;
    const bool is_complete = stream.receive(room);
    if (const StripeLabel* const label = stream.arriving()) arriving_ = label->signature;
    if (is_complete) {
      stream.consume();
      arrived_ = 1;
    }
  }
  if (arrived_ < expected_) return std::nullopt;
  stop_awaiting();
  return room.data();
}

/// A link that was flushed gives a message's first stripe to its first connection.
const call::Signature* TcpLink::peek() {
  expected_ = 1;
  const StripeLabel* const label = connections_.front().stream.peek();
  return label == nullptr ? nullptr : &label->signature;
}

void TcpLink::stop_awaiting() {
  for (Connection& connection : connections_) connection.stream.stop_awaiting();
}

void TcpLink::consume() {
  first_number_ += std::exchange(expected_, 0);
  arrived_ = 0;
  arriving_.reset();
}

/// A connection may end cleanly while another still carries the peer's last stripes. But a stripe
/// that is cut off, or that has no connection left to come on, will never arrive.
bool TcpLink::is_broken() const {
  bool may_arrive = connections_.empty();
  for (const Connection& connection : connections_) {
    const TcpStream& stream = connection.stream;
    if (stream.cannot_send()) return true;
    if (stream.has_ended() &&
        (expected_ == 1 ? &connection == &connections_.front() : stream.arriving() != nullptr))
      return true;
    const StripeLabel* const label = stream.arriving();
    const bool is_ahead =
        label != nullptr && expected_ > 1 && label->number - first_number_ >= expected_;
    may_arrive |= !stream.has_ended() && !is_ahead;
  }
  return !may_arrive && arrived_ < expected_;
}

Duration TcpLink::prepare_to_sleep(std::vector<os::PollEvent>& events) {
  for (const Connection& connection : connections_) {
    if (connection.stream.event().is_active()) events.push_back(connection.stream.event());
  }
  return Duration::max();
}

}  // namespace ringway::transport
