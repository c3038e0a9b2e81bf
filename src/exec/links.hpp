// All of one rank's data links, whatever their transport, and the means to sleep until one of them
// can make progress.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "control/watchdog.hpp"
#include "exec/layout.hpp"
#include "transport/shm/host_links.hpp"
#include "transport/tcp/tcp_link.hpp"
#include "transport/ucx/ucx.hpp"

namespace ringway::exec {

/// No sleep can be ended by both a doorbell and a socket, so it is this short if both may matter.
inline constexpr std::chrono::milliseconds kDoorbellCheckInterval{1};

/// These are the links of one circuit. Shared-memory links exist from the start. A network link is
/// made when a call first needs it.
class Links {
 public:
  /// The layout's neighbours share `file`. On the circuit of collectives, other ranks are reached
  /// through `ucx`, or over TCP if `ucx` is null. On any other circuit, the caller adds their
  /// links.
  Links(const os::FileDescriptor& file, const Layout& layout,
        std::span<const bootstrap::PeerInfo> peer_infos, std::unique_ptr<transport::UcxWorker> ucx,
        control::Control& control, control::Watchdog& watchdog, control::Circuit circuit);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  /// Calls `await_delivery`.
  ~Links();

  /// Unless the communicator has failed, this waits until the peers' hosts have all that was sent.
  /// A container's network may vanish as soon as its process ends.
  void await_delivery();
  [[nodiscard]] control::Circuit circuit() const { return circuit_; }

  transport::HostLinks& shm() { return shm_; }
  [[nodiscard]] int neighbours() const { return static_cast<int>(neighbours_.size()); }
  [[nodiscard]] int rank_of_neighbour(int local_rank) const { return neighbours_[local_rank]; }
  /// Returns whether a rank of this host is bound to the same CPUs as this rank.
  [[nodiscard]] bool has_same_cpus(int rank) const {
    return peer_infos_[rank].cpus.words == peer_infos_[rank_].cpus.words;
  }

  /// The link exists only after `connect`.
  transport::NetworkLink& network(int rank) { return *remote_[rank].link; }
  /// Makes the links and the connections that `program` needs. It blocks until the connections
  /// exist. If that fails, the error names `call`.
  void connect(const Program& program, const call::Signature& call);
  [[nodiscard]] bool has_link(int rank) const { return remote_[rank].link != nullptr; }
  void add_link(int rank, std::unique_ptr<transport::NetworkLink> link);
  /// Takes the TCP connections to `rank` that are ready, and makes the link with the first of them.
  void take_connections(int rank);
  /// Returns true if the link exists, and can carry messages of this length.
  [[nodiscard]] bool is_connected(int rank, std::size_t bytes) const {
    return has_link(rank) && !remote_[rank].lacks_connections(bytes);
  }
  [[nodiscard]] control::LinkState state_of(int rank) const;

  /// Sends as `NetworkLink::send` does, and remembers the link if part of the message is queued.
  void send(int rank, const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  /// Sends as much as possible of what is queued.
  void flush() {
    if (!sending_.empty())
      std::erase_if(sending_, [](transport::NetworkLink* link) { return link->flush(); });
  }

  /// This counter grows whenever data moves, so that a waiting thread can tell that it is not
  /// stuck.
  std::size_t& progress() { return progress_; }

  /// Sleeps until a link may be ready, for `longest` at most. The caller must have armed the
  /// doorbell and have found nothing to do since then.
  void sleep(Duration longest, bool awaits_shm);
  /// Sleeps on `events`, or on the doorbell if there are none. Another thread may use the links
  /// meanwhile.
  void sleep_on(std::vector<os::PollEvent> events, Duration longest);
  /// Ends another thread's sleep.
  void wake();

 private:
  struct Remote {
    std::unique_ptr<transport::NetworkLink> link;
    transport::TcpLink* tcp = nullptr;  // This is `link` if that uses TCP, and null otherwise.

    [[nodiscard]] bool lacks_connections(std::size_t bytes) const {
      return tcp != nullptr && tcp->connections() < tcp->connections_for(bytes);
    }
  };

  void open(int rank);
  void open_tcp(int rank);

  int rank_;
  control::Circuit circuit_;
  std::size_t message_bytes_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  std::vector<int> neighbours_;
  transport::HostLinks shm_;
  std::size_t progress_ = 0;
  std::unique_ptr<transport::UcxWorker> ucx_;
  std::vector<Remote> remote_;  // The index is the rank.
  std::vector<transport::NetworkLink*> opened_;
  std::vector<transport::NetworkLink*> sending_;  // These links have queued data.
  control::Control& control_;
  control::Watchdog& watchdog_;
  os::WakeupFd wakeup_;
  std::atomic<bool> sleeps_on_events_ = false;
};

}  // namespace ringway::exec
