#include "exec/links.hpp"

#include <algorithm>
#include <thread>

namespace ringway::exec {
namespace {

/// The watchdog looks for failures this often while a connection is being made.
constexpr std::chrono::milliseconds kConnectCheckInterval{20};
constexpr std::chrono::microseconds kFirstDeliveryPause{50};
constexpr std::chrono::milliseconds kMaxDeliveryPause{100};

}  // namespace

Links::Links(const os::FileDescriptor& file, const Layout& layout,
             std::span<const bootstrap::PeerInfo> peer_infos,
             std::unique_ptr<transport::UcxWorker> ucx, control::Control& control,
             control::Watchdog& watchdog, control::Circuit circuit)
    : rank_(layout.context.rank),
      circuit_(circuit),
      message_bytes_(layout.context.limits.message_bytes),
      peer_infos_(peer_infos),
      neighbours_(layout.neighbours),
      shm_(file, neighbours(), layout.context.local_ranks[rank_],
           layout.context.limits.message_bytes),
      ucx_(std::move(ucx)),
      remote_(peer_infos.size()),
      control_(control),
      watchdog_(watchdog) {
  if (ucx_ || circuit != control::Circuit::collectives) return;
  // Large calls mostly go round the ring of hosts. Its connections take several round trips to
  // make, so they are begun now, and not in the first such call.
  const schedule::Placement& placement = *layout.hosts;
  const schedule::Placement::Location here = placement.location(rank_);
  for (const int ahead : {1, placement.hosts() - 1}) {
    const int host = (here.host + ahead) % placement.hosts();
    const std::span<const int> there = placement.ranks_on(host);
    if (host == here.host || here.local >= std::ssize(there)) continue;
    control_.request_connections(there[here.local], circuit,
                                 control_.connections_to(there[here.local]));
  }
}

Links::~Links() {
  try {
    await_delivery();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The kernel still tries to deliver the rest.
  }
}

void Links::await_delivery() {
  const Deadline deadline = Clock::now() + watchdog_.longest_delivery();
  Duration pause = kFirstDeliveryPause;
  for (; !watchdog_.has_failed() && Clock::now() < deadline;
       pause = std::min<Duration>(2 * pause, kMaxDeliveryPause)) {
    bool is_delivered = true;
    for (int rank = 0; rank < std::ssize(remote_); ++rank) {
      const auto& link = remote_[rank].link;
      if (!link || link->is_delivered() || control_.state_of(rank).disconnect) continue;
      is_delivered = false;
      if (pause == kMaxDeliveryPause)
        control_.query(rank, 0, circuit_);  // This shows if the peer has gone.
    }
    if (is_delivered) return;
    std::this_thread::sleep_for(pause);
  }
}

control::LinkState Links::state_of(int rank) const {
  const Remote& remote = remote_[rank];
  if (remote.link && remote.link->is_broken()) return control::LinkState::broken;
  return remote.tcp != nullptr ? control::LinkState::buffered : control::LinkState::plain;
}

void Links::add_link(int rank, std::unique_ptr<transport::NetworkLink> link) {
  link->set_depth(schedule::kLinkDepth);
  opened_.push_back(link.get());
  remote_[rank].link = std::move(link);
}

void Links::open_tcp(int rank) {
  auto link = std::make_unique<transport::TcpLink>(control_.connections_to(rank), progress_);
  remote_[rank].tcp = link.get();
  add_link(rank, std::move(link));
}

void Links::open(int rank) {
  if (!ucx_) return open_tcp(rank);
  add_link(rank, ucx_->link_to(transport::from_hex(peer_infos_[rank].ucx),
                               {control_.tag(rank_, rank), control_.tag(rank, rank_)},
                               message_bytes_, progress_));
}

void Links::take_connections(int rank) {
  const Remote& remote = remote_[rank];
  while (os::FileDescriptor connection = control_.take_connection(
             rank, circuit_, remote.tcp == nullptr ? 0 : remote.tcp->connections(), {})) {
    if (remote.tcp == nullptr) open_tcp(rank);
    remote.tcp->add(std::move(connection));
  }
}

void Links::connect(const Program& program, const call::Signature& call) {
  const std::span ranks{program.network_peers};
  const std::size_t bytes = program.max_message_bytes;
  // All connections are requested before the first wait, so that their round trips overlap.
  for (const int rank : ranks) {
    if (!remote_[rank].link) open(rank);
    network(rank).set_depth(program.link_depth);
    if (!remote_[rank].lacks_connections(bytes)) continue;
    control_.request_connections(rank, circuit_, remote_[rank].tcp->connections_for(bytes));
  }
  for (const int rank : ranks) {
    transport::TcpLink* const tcp = remote_[rank].tcp;
    if (!remote_[rank].lacks_connections(bytes)) continue;
    for (control::Stall stall; remote_[rank].lacks_connections(bytes);) {
      if (os::FileDescriptor connection =
              control_.take_connection(rank, circuit_, tcp->connections(), kConnectCheckInterval)) {
        tcp->add(std::move(connection));
      } else {
        // The peer may have sent all its data and left, with its greeting still under way.
        using enum control::LinkState;
        watchdog_.check(stall, call, rank, control_.awaits_greeting() ? buffered : plain);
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
  std::vector<os::PollEvent> events;
  for (transport::NetworkLink* link : opened_)
    longest = std::min(longest, link->prepare_to_sleep(events));
  if (awaits_shm && !events.empty()) longest = std::min<Duration>(longest, kDoorbellCheckInterval);
  if (awaits_shm && sending_.empty()) events.clear();
  sleep_on(std::move(events), longest);
}

void Links::sleep_on(std::vector<os::PollEvent> events, Duration longest) {
  if (events.empty()) return shm_.doorbell().sleep(longest);
  events.push_back(wakeup_.event());
  sleeps_on_events_ = true;
  if (shm_.doorbell().is_armed(std::memory_order_seq_cst)) os::wait_for(events, longest);
  sleeps_on_events_ = false;
  if (events.back().is_ready()) wakeup_.clear();
}

void Links::wake() {
  shm_.doorbell().wake();
  if (sleeps_on_events_.exchange(false)) wakeup_.raise();
}

}  // namespace ringway::exec
