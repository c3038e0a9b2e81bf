#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ringway::transport {

/// One rank's stock of a host's message buffers, which all have one size.
///
/// Overwriting memory that another core has read costs more than the reading did. So a slot with a
/// single reader is *given* to it: the reader's next message goes into the lines that it now holds,
/// and each line crosses between cores once for each message. A slot is only *lent* if it has
/// several readers, or if the rank is down to its reserve, which covers every loan that it may
/// make. A pool therefore never runs out, and a slow reader cannot hold up messages to the others.
class SlotPool {
 public:
  using Slot = std::uint32_t;

  struct Plan {
    std::size_t slot_bytes;
    std::size_t loans_per_link;
    std::size_t ranks;

    [[nodiscard]] std::size_t reserve() const { return loans_per_link * (ranks - 1); }
    [[nodiscard]] std::size_t per_rank() const { return ranks == 1 ? 0 : reserve() + ranks; }
    [[nodiscard]] std::size_t slots() const { return ranks * per_rank(); }
    /// Odd in cache lines, so that slots do not compete for the same cache sets.
    [[nodiscard]] std::size_t stride() const { return slot_bytes + (std::size_t{17} * 64); }
  };

  SlotPool(std::byte* first_slot, const Plan& plan, std::size_t me)
      : first_slot_(first_slot),
        stride_(plan.stride()),
        loans_per_link_(plan.loans_per_link),
        spare_(plan.per_rank() - plan.reserve()),
        readers_(plan.slots()),
        free_(plan.slots()) {
    for (std::size_t slot = (me + 1) * plan.per_rank(); slot > me * plan.per_rank();) {
      free_[free_count_++] = static_cast<Slot>(--slot);
    }
  }

  [[nodiscard]] std::byte* address(Slot slot) const { return first_slot_ + (slot * stride_); }
  [[nodiscard]] std::size_t loans_per_link() const { return loans_per_link_; }
  /// The most recently freed slot, which is the likeliest to be in cache.
  Slot take() { return free_[--free_count_]; }

  /// Gives up a taken slot, if the rank can spare one.
  bool try_give() {
    if (spare_ == 0) return false;
    --spare_;
    return true;
  }
  void accept_gift(Slot slot) {
    ++spare_;
    free_[free_count_++] = slot;
  }

  void lend(Slot slot) { ++readers_[slot]; }
  void take_back(Slot slot) {
    if (--readers_[slot] == 0) free_[free_count_++] = slot;
  }

 private:
  std::byte* first_slot_;
  std::size_t stride_;
  std::size_t loans_per_link_;
  std::size_t spare_;
  std::vector<std::uint32_t> readers_;
  std::vector<Slot> free_;
  std::size_t free_count_ = 0;
};

}  // namespace ringway::transport
