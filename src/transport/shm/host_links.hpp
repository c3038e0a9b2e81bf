// Lays out the doorbells, cell queues and slots of one host in its shared file.
#pragma once

#include <vector>

#include "kernels/copies.hpp"
#include "os/shared_file.hpp"
#include "transport/shm/shm_link.hpp"

namespace ringway::transport {

/// A *small* message travels in its cell, or in a slot of this size.
inline constexpr std::size_t kSmallSlotBytes = 4 * kKiB;

/// One rank's links to its neighbours, which are the ranks that share its memory. They are indexed
/// by local rank. The zeros of a new file are their
/// initial state, so no rank has to wait for another to set them up.
class HostLinks {
 public:
  /// All `ranks` of the host must pass the same file and the same `message_bytes`. The file must
  /// outlive this object.
  HostLinks(const os::FileDescriptor& file, int ranks, int local_rank, std::size_t message_bytes);

  ShmLink& link(int local_rank) { return links_[local_rank]; }
  /// Returns this rank's own doorbell.
  Doorbell& doorbell() { return *doorbell_; }
  SlotPool& small_pool() { return small_; }
  SlotPool& pool_for(std::size_t bytes) { return bytes <= kSmallSlotBytes ? small_ : large_; }
  std::byte* address(Slot slot) { return slots_.address(slot); }
  void prefetch(Slot slot, std::size_t bytes) const { slots_.prefetch<Access::read>(slot, bytes); }
  /// Begins to take back the slot that this rank's next message of `bytes` will overwrite.
  void prefetch_next_slot(std::size_t bytes) const {
    if (bytes > kInlineBytes && bytes <= kernels::kMaxVectorCopyBytes)
      slots_.prefetch<Access::write>(small_.next(), bytes);
  }

  /// Allocates the queues that this rank writes, near this thread. That works only if no neighbour
  /// has polled them yet, so a rank that cares waits until all its neighbours have claimed theirs.
  void claim_queues();
  [[nodiscard]] bool has_claimed(int local_rank) const {
    return reinterpret_cast<const Doorbell*>(slots_.file_start())[local_rank].has_claimed();
  }

 private:
  struct FileLayout;
  HostLinks(const os::FileDescriptor& file, const FileLayout& layout, std::size_t local_rank);

  const os::FileDescriptor& file_;
  std::size_t own_queues_at_;
  std::size_t own_queues_bytes_;
  SlotArea slots_;
  Doorbell* doorbell_;
  SlotPool small_;
  SlotPool large_;
  std::vector<ShmLink> links_;
};

}  // namespace ringway::transport
