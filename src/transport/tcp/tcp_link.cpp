#include "transport/tcp/tcp_link.hpp"

#include <algorithm>

namespace ringway::transport {
namespace {

/// Stripes begin at multiples of a cache line, and the last stripe takes the remainder.
template <class Byte>
std::span<Byte> stripe(std::span<Byte> payload, std::size_t index, std::size_t stripes) {
  const std::size_t length = payload.size() / stripes / kCacheLine * kCacheLine;
  return payload.subspan(index * length, index + 1 < stripes ? length : std::dynamic_extent);
}

}  // namespace

void TcpLink::add(os::FileDescriptor connection) {
  streams_.push_back(std::make_unique<TcpStream>(std::move(connection), progress_));
}

bool TcpLink::has_room() const { return std::ranges::all_of(streams_, &TcpStream::has_room); }
bool TcpLink::is_flushed() const { return std::ranges::all_of(streams_, &TcpStream::is_flushed); }
bool TcpLink::is_broken() const { return std::ranges::any_of(streams_, &TcpStream::is_broken); }

void TcpLink::send(const call::Signature& signature, std::span<const std::byte> payload,
                   bool payload_stays) {
  const std::size_t stripes = connections_for(payload.size());
  for (std::size_t index = 0; index < stripes; ++index) {
    streams_[index]->send(signature, stripe(payload, index, stripes), payload_stays);
  }
}

bool TcpLink::flush() {
  return std::ranges::count_if(streams_, &TcpStream::flush) == std::ssize(streams_);
}

bool TcpLink::receive(std::span<std::byte> payload) {
  const std::size_t stripes = connections_for(payload.size());
  bool is_complete = true;
  for (std::size_t index = 0; index < stripes; ++index) {
    if (!streams_[index]->receive(stripe(payload, index, stripes))) is_complete = false;
  }
  return is_complete;
}

void TcpLink::consume() { std::ranges::for_each(streams_, &TcpStream::consume); }

Duration TcpLink::prepare_to_sleep(std::vector<os::PollEvent>& events) {
  for (const auto& stream : streams_) {
    if (stream->event().is_active()) events.push_back(stream->event());
  }
  return Duration::max();
}

}  // namespace ringway::transport
