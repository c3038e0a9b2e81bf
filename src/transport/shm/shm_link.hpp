#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "call/signature.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/slot_pool.hpp"

namespace ringway::transport {

inline constexpr std::size_t kInlineBytes = 96;
inline constexpr std::size_t kNotShared = ~std::size_t{0};

/// Where the payload of a message is, if it is too long for its cell.
struct Parcel {
  enum class Kind : std::uint32_t {
    lent_slot,
    claimable_slot,  ///< Lent to nobody else, and in the sender's cache.
    given_slot,
    senders_buffer,  ///< At `offset` in the shared file.
    delivered,       ///< Already in the receiver's output.
  };
  Kind kind;
  SlotPool::Slot slot;
  std::size_t offset;
  /// Where in the shared file the sender's output for this call is, if results may be put there.
  std::size_t senders_output;
};

/// One message. A payload of up to 32 bytes shares a cache line with the ticket that announces it.
struct alignas(kLinePair) Cell {
  std::atomic<std::uint32_t> ticket;  ///< The message's number on its link, stored last.
  std::uint32_t consumed;             ///< Saves the receiver a look at `Receipt`.
  call::Signature signature;
  union {
    std::array<std::byte, kInlineBytes> bytes;
    Parcel parcel;
  };

  /// The shortest payloads need no call and no loop.
  void fill(const std::byte* from, std::size_t size) {
    const auto both_ends = [&]<std::size_t kBytes>() {
      std::memcpy(bytes.data(), from, kBytes);
      std::memcpy(bytes.data() + size - kBytes, from + size - kBytes, kBytes);
    };
    if (size >= 4 && size <= 8) {
      both_ends.operator()<4>();
    } else if (size > 8 && size <= 16) {
      both_ends.operator()<8>();
    } else if (size > 0) {
      std::memcpy(bytes.data(), from, size);
    }
  }
};
static_assert(sizeof(Cell) == kLinePair);

/// How many of a link's messages its receiver is done with.
struct alignas(kLinePair) Receipt {
  std::atomic<std::uint32_t> consumed;
};

/// One direction of a link, in shared memory.
struct Lane {
  Receipt* receipt;
  Cell* cells;
};

/// Messages to and from one peer through shared memory: a ring of cells each way, with one writer
/// and one reader. Nothing blocks.
class ShmLink {
 public:
  /// `depth`, the cells in a lane, is a power of two.
  ShmLink(Lane in, Lane out, std::uint32_t depth, Doorbell* peers_bell)
      : in_(in), out_(out), mask_(depth - 1), peers_bell_(peers_bell), loans_(depth) {}

  /// Whether the next message is there, after looking again up to `retries` times.
  [[nodiscard]] bool has_message(unsigned retries) const {
    const std::atomic<std::uint32_t>& ticket = message().ticket;
    for (const std::uint32_t next = received_ + 1;
         ticket.load(std::memory_order_acquire) != next;) {
      if (retries-- == 0) return false;
    }
    return true;
  }
  /// Valid from `has_message` until `consume`.
  [[nodiscard]] const Cell& message() const { return in_.cells[received_ & mask_]; }

  void consume() {
    acknowledge(message().consumed);
    in_.receipt->consumed.store(++received_, std::memory_order_release);
    peers_bell_->ring();
  }

  [[nodiscard]] int peers_cpu() const { return peers_bell_->cpu(); }

  bool has_room() {
    if (unconsumed() > mask_) refresh();
    return unconsumed() <= mask_;
  }

  /// The cell that `post` will send, for its payload to be filled in.
  [[nodiscard]] Cell& draft() const { return out_.cells[sent_ & mask_]; }

  void post(const call::Signature& signature) {
    Cell& cell = draft();
    cell.consumed = received_;
    cell.signature = signature;
    cell.ticket.store(++sent_, std::memory_order_release);
    peers_bell_->ring();
  }

  bool may_borrow_from(const SlotPool& pool) {
    if (loans() >= pool.loans_per_link()) refresh();
    return loans() < pool.loans_per_link();
  }
  /// The slot returns to its pool when the peer has consumed the next message posted.
  void lend(SlotPool& pool, SlotPool::Slot slot) {
    pool.lend(slot);
    loans_[loans_made_++ & mask_] = {&pool, slot, sent_};
  }

  /// The next message posted refers to a buffer of the caller's.
  void lend_buffer() { buffer_due_ = sent_ + 1; }
  /// Whether the peer may still read such a buffer.
  bool holds_buffer() {
    if (buffer_due_ && call::is_before(acknowledged_, *buffer_due_)) refresh();
    if (buffer_due_ && !call::is_before(acknowledged_, *buffer_due_)) buffer_due_.reset();
    return buffer_due_.has_value();
  }

 private:
  struct Loan {
    SlotPool* pool;
    SlotPool::Slot slot;
    std::uint32_t message;
  };

  [[nodiscard]] std::uint32_t loans() const { return loans_made_ - loans_repaid_; }
  [[nodiscard]] std::uint32_t unconsumed() const { return sent_ - acknowledged_; }
  /// Finds out how far the peer has come.
  void refresh() { acknowledge(out_.receipt->consumed.load(std::memory_order_acquire)); }

  void acknowledge(std::uint32_t consumed) {
    if (sent_ - consumed >= unconsumed()) return;
    acknowledged_ = consumed;
    for (; loans() > 0; ++loans_repaid_) {
      const Loan& loan = loans_[loans_repaid_ & mask_];
      if (!call::is_before(loan.message, consumed)) break;
      loan.pool->take_back(loan.slot);
    }
  }

  Lane in_;
  Lane out_;
  std::uint32_t mask_;
  std::uint32_t received_ = 0;
  std::uint32_t sent_ = 0;
  std::uint32_t acknowledged_ = 0;
  std::uint32_t loans_made_ = 0;
  std::uint32_t loans_repaid_ = 0;
  std::optional<std::uint32_t> buffer_due_;
  Doorbell* peers_bell_;
  std::vector<Loan> loans_;
};

}  // namespace ringway::transport
