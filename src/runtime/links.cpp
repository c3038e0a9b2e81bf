#include "runtime/links.hpp"

#include <algorithm>

namespace ringway {

using namespace std::chrono_literals;

Links::Links(const FileDescriptor& file, std::vector<int> neighbours, int rank, int ranks,
             std::size_t message_bytes, Control& control, Watchdog& watchdog)
    : neighbours_(std::move(neighbours)),
      memory_(file, this->neighbours(),
              static_cast<int>(std::ranges::find(neighbours_, rank) - neighbours_.begin()),
              message_bytes),
      tcp_(ranks),
      control_(control),
      watchdog_(watchdog) {}

void Links::connect(std::span<const int> ranks, const Signature& call) {
  const auto try_connect = [&](int rank, Duration longest) {
    if (tcp_[rank]) return true;
    FileDescriptor socket = control_.data_connection(rank, longest);
    if (!socket) return false;
    tcp_[rank] = std::make_unique<TcpLink>(std::move(socket), progress_);
    connected_.push_back(tcp_[rank].get());
    has_sockets_ = true;
    return true;
  };
  // All are begun before any is waited for.
  for (const int rank : ranks) try_connect(rank, 0ms);
  for (const int rank : ranks) {
    if (tcp_[rank]) continue;
    for (Stall stall; !try_connect(rank, 20ms);) watchdog_.check(stall, call, rank, false);
  }
}

void Links::send(int rank, const Signature& signature, std::span<const std::byte> payload,
                 bool payload_stays) {
  TcpLink& link = tcp(rank);
  link.send(signature, payload, payload_stays);
  if (!link.is_flushed() && std::ranges::count(sending_, &link) == 0) sending_.push_back(&link);
}

void Links::sleep(Duration longest, bool awaits_memory) {
  std::vector events{alarm_.event()};
  for (const TcpLink* link : connected_) {
    if (link->event().fd >= 0) events.push_back(link->event());
  }
  if (events.size() == 1) return memory_.doorbell().sleep(longest);
  // A doorbell cannot end a poll.
  wait_for(events, awaits_memory ? std::min<Duration>(longest, 1ms) : longest);
  if (events.front().revents != 0) alarm_.clear();
}

void Links::wake() {
  if (has_sockets_ && memory_.doorbell().is_armed()) alarm_.raise();
  memory_.doorbell().ring();
}

}  // namespace ringway
