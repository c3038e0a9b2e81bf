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

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "transport/shm/slot_area.hpp"

namespace ringway::transport {

/// The slots of one size that one rank owns at present. The bookkeeping is private to the rank, so
/// it needs no atomics: ownership moves only with messages.
class SlotPool {
 public:
  /// The number of slots that each rank of a host starts with.
  struct Geometry {
    std::size_t shared_per_link;  ///< One link may hold this many of the sender's slots.
    std::size_t ranks;

    [[nodiscard]] std::size_t reserve() const { return shared_per_link * (ranks - 1); }
    [[nodiscard]] std::size_t spare() const {
      return ranks == 1 ? 0 : std::min(ranks, kMaxSpareSlots);
    }
    [[nodiscard]] std::size_t per_rank() const { return reserve() + spare(); }
  };

  /// A slot that is shared with readers.
  struct Loan {
    Slot slot;
    std::size_t readers;
    Loan* next_unused;
  };

  /// `area` must have `geometry.per_rank()` slots of this `kind`, and must outlive the pool.
  SlotPool(const SlotArea& area, std::size_t kind, const Geometry& geometry, std::size_t local_rank)
      : area_(area),
        kind_(kind),
        local_rank_(local_rank),
        shared_per_link_(geometry.shared_per_link),
        spare_(geometry.spare()),
        free_(std::make_unique_for_overwrite<Slots>(geometry.reserve() +
                                                    (geometry.ranks * geometry.spare()))),
        loans_(geometry.reserve()) {
    for (Loan& loan : loans_) loan.next_unused = std::exchange(unused_loan_, &loan);
  }
  SlotPool(const SlotPool&) = delete;
  SlotPool& operator=(const SlotPool&) = delete;
  ~SlotPool() = default;

  [[nodiscard]] std::size_t shared_per_link() const { return shared_per_link_; }

  /// Returns the most recently freed slot, which is the likeliest to be in the cache. The caller
  /// must then transfer it or lend it.
  Slot take() {
    if (free_count_ == 0) [[unlikely]] {
      return area_.slot(kind_, local_rank_, ever_used_++);
    }
    return free_[--free_count_];
  }

  /// Returns the slot that `take` would return now, unless that has never been used.
  [[nodiscard]] Slot next() const { return free_count_ == 0 ? kNoSlot : free_[free_count_ - 1]; }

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

  Loan& lend(Slot slot, std::size_t readers) {
    Loan& loan = *std::exchange(unused_loan_, unused_loan_->next_unused);
    loan.slot = slot;
    loan.readers = readers;
    return loan;
  }
  /// The slot is free again when its last reader is removed.
  void remove_reader(Loan& loan) {
    if (--loan.readers > 0) return;
    free_[free_count_++] = loan.slot;
    loan.next_unused = std::exchange(unused_loan_, &loan);
  }

 private:
  static constexpr std::size_t kMaxSpareSlots = 16;
  using Slots = Slot[];  // NOLINT(*-avoid-c-arrays): a vector would touch pages that stay unused.

  const SlotArea& area_;
  std::size_t kind_;
  std::size_t local_rank_;
  std::size_t shared_per_link_;
  std::size_t spare_;            // The rank owns this many slots more than its reserve.
  std::size_t ever_used_ = 0;    // This many of the rank's first slots have been taken.
  std::unique_ptr<Slots> free_;  // The first `free_count_` entries form a stack.
  std::size_t free_count_ = 0;
  std::vector<Loan> loans_;
  Loan* unused_loan_ = nullptr;  // The unused loans form a list.
};

}  // namespace ringway::transport
