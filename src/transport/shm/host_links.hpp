#pragma once

#include <vector>

#include "os/shared_file.hpp"
#include "transport/shm/shm_link.hpp"

namespace ringway::transport {

/// One rank's links to the ranks that share its memory, which are numbered locally from 0. They
/// take up the start of the shared file, whose zeros are their initial state.
class HostLinks {
 public:
  HostLinks(const os::FileDescriptor& file, int ranks, int me, std::size_t message_bytes);

  ShmLink& link(int local) { return links_[local]; }
  Doorbell& doorbell() { return *doorbell_; }
  SlotPool& pool_for(std::size_t bytes) { return bytes <= kSmallSlot ? small_ : large_; }
  /// The end of what the links use of the file.
  [[nodiscard]] std::size_t bytes() const { return mapping_.size(); }

 private:
  static constexpr std::size_t kSmallSlot = 4 * kKiB;
  struct Layout;
  HostLinks(const os::FileDescriptor& file, const Layout& layout, std::size_t me);

  os::Mapping mapping_;
  Doorbell* doorbell_;
  SlotPool small_;
  SlotPool large_;
  std::vector<ShmLink> links_;
};

}  // namespace ringway::transport
