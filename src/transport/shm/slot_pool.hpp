// Slots are the buffers in shared memory that carry payloads which are too long for a cell.
//
// Overwriting memory that another core has read costs more than the reading did. So a slot with a
// single reader is *transferred* to that reader: the reader's next message goes into the cache
// lines that it now holds, and each line crosses between cores once for each message. A slot is
// *shared*, which means that the sender keeps it, only if it has several readers or if the sender
// is down to its reserve. The reserve covers all the slots that the rank's links may share at one
// time. A pool therefore never runs out, and a slow reader cannot hold up messages to the other
// readers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/units.hpp"

namespace ringway::transport {

/// The slots of one size that one rank owns at present. The bookkeeping is private to the rank, so
/// it needs no atomics: ownership moves only with messages.
class SlotPool {
 public:
  using Slot = std::uint32_t;

  /// The number and the size of the slots of all the ranks of a host.
  struct Geometry {
    std::size_t slot_bytes;
    std::size_t shared_per_link;  ///< One link may hold this many of the sender's slots.
    std::size_t ranks;

    [[nodiscard]] std::size_t reserve() const { return shared_per_link * (ranks - 1); }
    [[nodiscard]] std::size_t per_rank() const { return ranks == 1 ? 0 : reserve() + ranks; }
    [[nodiscard]] std::size_t slots() const { return ranks * per_rank(); }
    /// The gap of an odd number of cache lines keeps slots from competing for the same cache sets.
    [[nodiscard]] std::size_t stride() const { return slot_bytes + (17 * kCacheLine); }
  };

  /// `first_slot` is the start of the whole host's slots. Each rank begins with an equal part.
  SlotPool(std::byte* first_slot, const Geometry& geometry, std::size_t local_rank)
      : first_slot_(first_slot),
        stride_(geometry.stride()),
        shared_per_link_(geometry.shared_per_link),
        spare_(geometry.per_rank() - geometry.reserve()),
        readers_(geometry.slots()),
        free_(geometry.slots()) {
    const std::size_t first = local_rank * geometry.per_rank();
    for (std::size_t slot = first + geometry.per_rank(); slot > first;) {
      free_[free_count_++] = static_cast<Slot>(--slot);
    }
  }

  [[nodiscard]] std::byte* address(Slot slot) const { return first_slot_ + (slot * stride_); }
  [[nodiscard]] std::size_t shared_per_link() const { return shared_per_link_; }

  /// Returns the most recently freed slot, which is the likeliest to be in the cache. The caller
  /// must then transfer it or add its readers.
  Slot take() { return free_[--free_count_]; }

  /// Gives up the ownership of a taken slot, unless that would cut into the reserve.
  bool try_transfer() {
    if (spare_ == 0) return false;
    --spare_;
    return true;
  }
  /// Takes the ownership of a slot that a peer has transferred.
  void adopt(Slot slot) {
    ++spare_;
    free_[free_count_++] = slot;
  }

  void add_reader(Slot slot) { ++readers_[slot]; }
  /// The slot is free again when its last reader is removed.
  void remove_reader(Slot slot) {
    if (--readers_[slot] == 0) free_[free_count_++] = slot;
  }

 private:
  std::byte* first_slot_;
  std::size_t stride_;
  std::size_t shared_per_link_;
  std::size_t spare_;                   // The rank owns this many slots more than its reserve.
  std::vector<std::uint32_t> readers_;  // The index is the slot.
  std::vector<Slot> free_;              // The first `free_count_` entries form a stack.
  std::size_t free_count_ = 0;
};

}  // namespace ringway::transport
