#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/watchdog.hpp"
#include "transport/host_links.hpp"
#include "transport/tcp_link.hpp"

namespace ringway {

/// All of one rank's data links, and the means to sleep until one of them has news.
class Links {
 public:
  /// `neighbours` are the ranks that share `file`, this one included.
  Links(const FileDescriptor& file, std::vector<int> neighbours, int rank, int ranks,
        std::size_t message_bytes, Control& control, Watchdog& watchdog);

  HostLinks& memory() { return memory_; }
  [[nodiscard]] int neighbours() const { return static_cast<int>(neighbours_.size()); }
  [[nodiscard]] int rank_of_neighbour(int local) const { return neighbours_[local]; }

  /// Only after `connect`.
  TcpLink& tcp(int rank) { return *tcp_[rank]; }
  /// Makes the TCP connections that `call` needs, if they are not there yet.
  void connect(std::span<const int> ranks, const Signature& call);
  [[nodiscard]] bool is_broken(int rank) const { return tcp_[rank] && tcp_[rank]->is_broken(); }

  void send(int rank, const Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  /// Pushes on what earlier sends have left queued.
  void flush() {
    if (!sending_.empty()) std::erase_if(sending_, [](TcpLink* link) { return link->flush(); });
  }

  /// Grows whenever anything moves.
  std::size_t& progress() { return progress_; }

  /// The caller has armed the doorbell and has since found nothing to do.
  void sleep(Duration longest, bool awaits_memory);
  /// Ends another thread's `sleep`.
  void wake();

 private:
  std::vector<int> neighbours_;
  HostLinks memory_;
  std::vector<std::unique_ptr<TcpLink>> tcp_;  // By rank.
  std::vector<TcpLink*> connected_;
  std::vector<TcpLink*> sending_;
  std::size_t progress_ = 0;
  Control& control_;
  Watchdog& watchdog_;
  Alarm alarm_;
  std::atomic<bool> has_sockets_ = false;
};

}  // namespace ringway
