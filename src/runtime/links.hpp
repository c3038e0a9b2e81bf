#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/layout.hpp"
#include "runtime/watchdog.hpp"
#include "transport/host_links.hpp"
#include "transport/tcp_link.hpp"

namespace ringway {

/// All of one rank's data links, and the means to sleep until one of them has news.
class Links {
 public:
  /// The layout's neighbours share `file`. The others are reached through `ucx`, or else over TCP.
  Links(const FileDescriptor& file, const Layout& layout, std::span<const Card> cards,
        std::unique_ptr<UcxWorker> ucx, Control& control, Watchdog& watchdog);

  HostLinks& memory() { return memory_; }
  [[nodiscard]] int neighbours() const { return static_cast<int>(neighbours_.size()); }
  [[nodiscard]] int rank_of_neighbour(int local) const { return neighbours_[local]; }

  /// Only after `connect`.
  NetworkLink& network(int rank) { return *remote_[rank].link; }
  /// Makes what is missing of the links that `call` needs, for messages of up to `bytes`.
  void connect(std::span<const int> ranks, std::size_t bytes, const Signature& call);
  [[nodiscard]] bool is_broken(int rank) const {
    return remote_[rank].link && remote_[rank].link->is_broken();
  }

  void send(int rank, const Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  /// Pushes on what earlier sends have left queued.
  void flush() {
    if (!sending_.empty()) std::erase_if(sending_, [](NetworkLink* link) { return link->flush(); });
  }

  /// Grows whenever anything moves.
  std::size_t& progress() { return progress_; }

  /// The caller has armed the doorbell and has since found nothing to do.
  void sleep(Duration longest, bool awaits_memory);
  /// Ends another thread's `sleep`.
  void wake();

 private:
  struct Remote {
    std::unique_ptr<NetworkLink> link;
    TcpLink* tcp = nullptr;  // The same, if it is one.
  };

  void open(int rank);

  int rank_;
  std::span<const Card> cards_;
  std::vector<int> neighbours_;
  HostLinks memory_;
  std::size_t progress_ = 0;
  std::unique_ptr<UcxWorker> ucx_;
  std::vector<Remote> remote_;  // By rank.
  std::vector<NetworkLink*> opened_;
  std::vector<NetworkLink*> sending_;
  Control& control_;
  Watchdog& watchdog_;
  Alarm alarm_;
  std::atomic<bool> has_network_ = false;
};

}  // namespace ringway
