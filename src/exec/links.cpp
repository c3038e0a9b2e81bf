#include "exec/links.hpp"

#include <algorithm>

namespace ringway::exec {
namespace {

/// The watchdog looks for failures this often while a connection is being made.
constexpr std::chrono::milliseconds kConnectCheckInterval{20};
constexpr std::chrono::milliseconds kDoorbellCheckInterval{1};

}  // namespace

Links::Links(const os::FileDescriptor& file, const Layout& layout,
             std::span<const bootstrap::PeerInfo> peer_infos,
             std::unique_ptr<transport::UcxWorker> ucx, control::Control& control,
             control::Watchdog& watchdog)
    : rank_(layout.context.rank),
      peer_infos_(peer_infos),
      neighbours_(layout.neighbours),
      shm_(file, neighbours(), layout.context.local_ranks[rank_], layout.context.message_bytes),
      ucx_(std::move(ucx)),
      remote_(peer_infos.size()),
      control_(control),
      watchdog_(watchdog) {}

void Links::open(int rank) {
  Remote& remote = remote_[rank];
  if (ucx_) {
    remote.link = ucx_->link_to(transport::from_hex(peer_infos_[rank].ucx),
                                {control_.tag(rank_, rank), control_.tag(rank, rank_)}, progress_);
  } else {
    auto link = std::make_unique<transport::TcpLink>(control_.connections_to(rank), progress_);
    remote.tcp = link.get();
    remote.link = std::move(link);
  }
  opened_.push_back(remote.link.get());
  has_network_ = true;
}

void Links::connect(std::span<const int> ranks, std::size_t bytes, const call::Signature& call) {
  const auto lacks_connections = [&](const transport::TcpLink* tcp) {
    return tcp != nullptr && tcp->connections() < tcp->connections_for(bytes);
  };
  // All connections are requested before the first wait, so that their round trips overlap.
  for (const int rank : ranks) {
    if (!remote_[rank].link) open(rank);
    const transport::TcpLink* const tcp = remote_[rank].tcp;
    if (lacks_connections(tcp)) control_.request_connections(rank, tcp->connections_for(bytes));
  }
  for (const int rank : ranks) {
    transport::TcpLink* const tcp = remote_[rank].tcp;
    if (!lacks_connections(tcp)) continue;
    for (control::Stall stall; lacks_connections(tcp);) {
      if (os::FileDescriptor connection =
              control_.take_connection(rank, tcp->connections(), kConnectCheckInterval)) {
        tcp->add(std::move(connection));
      } else {
        watchdog_.check(stall, call, rank, /*link_is_broken=*/false);
      }
    }
  }
}

void Links::send(int rank, const call::Signature& signature, std::span<const std::byte> payload,
                 bool payload_stays) {
  transport::NetworkLink& link = network(rank);
  link.send(signature, payload, payload_stays);
  if (!link.is_flushed() && std::ranges::count(sending_, &link) == 0) sending_.push_back(&link);
}

void Links::sleep(Duration longest, bool awaits_shm) {
  std::vector events{wakeup_.event()};
  for (transport::NetworkLink* link : opened_)
    longest = std::min(longest, link->prepare_to_sleep(events));
  if (events.size() == 1) return shm_.doorbell().sleep(longest);
  // A doorbell cannot end a poll of sockets, so the poll is short if a neighbour is awaited too.
  os::wait_for(events, awaits_shm ? std::min<Duration>(longest, kDoorbellCheckInterval) : longest);
  if (events.front().is_ready()) wakeup_.clear();
}

void Links::wake() {
  if (has_network_ && shm_.doorbell().is_armed()) wakeup_.raise();
  shm_.doorbell().ring();
}

}  // namespace ringway::exec
