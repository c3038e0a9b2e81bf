#include "transport/tcp/tcp_link.hpp"

#include <algorithm>

namespace ringway::transport {
namespace {

template <class Byte>
std::span<Byte> stripe(std::span<Byte> payload, std::size_t lane, std::size_t lanes) {
  const std::size_t length = payload.size() / lanes / kCacheLine * kCacheLine;
  return payload.subspan(lane * length, lane + 1 < lanes ? length : std::dynamic_extent);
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
  const std::size_t lanes = lanes_for(payload.size());
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    streams_[lane]->send(signature, stripe(payload, lane, lanes), payload_stays);
  }
}

bool TcpLink::flush() {
  return std::ranges::count_if(streams_, &TcpStream::flush) == std::ssize(streams_);
}

bool TcpLink::receive(std::span<std::byte> payload) {
  const std::size_t lanes = lanes_for(payload.size());
  bool is_whole = true;
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    if (!streams_[lane]->receive(stripe(payload, lane, lanes))) is_whole = false;
  }
  return is_whole;
}

void TcpLink::consume() { std::ranges::for_each(streams_, &TcpStream::consume); }

Duration TcpLink::prepare_to_sleep(std::vector<pollfd>& events) {
  for (const auto& stream : streams_) {
    if (stream->event().fd >= 0) events.push_back(stream->event());
  }
  return Duration::max();
}

}  // namespace ringway::transport
