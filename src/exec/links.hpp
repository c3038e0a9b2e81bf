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

/// All of one rank's data links, and the means to sleep until one of them has news.
class Links {
 public:
  /// The layout's neighbours share `file`. The others are reached through `ucx`, or else over TCP.
  Links(const os::FileDescriptor& file, const Layout& layout,
        std::span<const bootstrap::PeerInfo> peer_infos, std::unique_ptr<transport::UcxWorker> ucx,
        control::Control& control, control::Watchdog& watchdog);

  transport::HostLinks& memory() { return memory_; }
  [[nodiscard]] int neighbours() const { return static_cast<int>(neighbours_.size()); }
  [[nodiscard]] int rank_of_neighbour(int local) const { return neighbours_[local]; }

  /// Only after `connect`.
  transport::NetworkLink& network(int rank) { return *remote_[rank].link; }
  /// Makes what is missing of the links that `call` needs, for messages of up to `bytes`.
  void connect(std::span<const int> ranks, std::size_t bytes, const call::Signature& call);
  [[nodiscard]] bool is_broken(int rank) const {
    return remote_[rank].link && remote_[rank].link->is_broken();
  }

  void send(int rank, const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  /// Pushes on what earlier sends have left queued.
  void flush() {
    if (!sending_.empty())
      std::erase_if(sending_, [](transport::NetworkLink* link) { return link->flush(); });
  }

  /// Grows whenever anything moves.
  std::size_t& progress() { return progress_; }

  /// The caller has armed the doorbell and has since found nothing to do.
  void sleep(Duration longest, bool awaits_memory);
  /// Ends another thread's `sleep`.
  void wake();

 private:
  struct Remote {
    std::unique_ptr<transport::NetworkLink> link;
    transport::TcpLink* tcp = nullptr;  // The same, if it is one.
  };

  void open(int rank);

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  std::vector<int> neighbours_;
  transport::HostLinks memory_;
  std::size_t progress_ = 0;
  std::unique_ptr<transport::UcxWorker> ucx_;
  std::vector<Remote> remote_;  // By rank.
  std::vector<transport::NetworkLink*> opened_;
  std::vector<transport::NetworkLink*> sending_;
  control::Control& control_;
  control::Watchdog& watchdog_;
  os::WakeupFd wakeup_;
  std::atomic<bool> has_network_ = false;
};

}  // namespace ringway::exec
