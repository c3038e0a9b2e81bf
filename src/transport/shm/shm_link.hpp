// One rank's end of the two cell queues between it and one neighbour, with their flow control.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/prefetch.hpp"
#include "call/signature.hpp"
#include "transport/shm/cell.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/slot_pool.hpp"

namespace ringway::transport {

/// Sends and receives cells in order, and keeps track of what the peer may still read. No function
/// blocks. The counters wrap round.
class ShmLink {
 public:
  /// `depth` is the number of cells in each queue, and must be a power of two.
  ShmLink(CellQueue in, CellQueue out, std::uint32_t depth, Doorbell* peers_doorbell)
      : in_(in), out_(out), mask_(depth - 1), peers_doorbell_(peers_doorbell), shared_(depth) {}

  /// Returns whether the next message has arrived, after looking again up to `retries` times.
  [[nodiscard]] bool has_message(unsigned retries) const {
    const std::atomic<std::uint32_t>& sequence = message().sequence;
    for (const std::uint32_t next = received_ + 1;
         sequence.load(std::memory_order_acquire) != next;) {
      if (retries-- == 0) return false;
    }
    return true;
  }
  /// The cell may be read from the time when `has_message` is true until `consume`.
  [[nodiscard]] const Cell& message() const { return in_.cells[received_ & mask_]; }
  /// Returns `PayloadDescriptor::missing` of that message. The elements before those may be read.
  [[nodiscard]] std::size_t missing() const {
    return missing_in(in_.cells[received_ & mask_]).load(std::memory_order_acquire);
  }
  void prefetch_message_after() const {
    prefetch<Access::read>(&in_.cells[(received_ + 1) & mask_]);
  }
  /// Returns the message's cell, and the slot or buffer that it refers to, to the sender.
  void consume() {
    acknowledge(message().consumed);
    in_.credits->consumed.store(++received_, std::memory_order_release);
    peers_doorbell_->ring();
  }

  /// Takes back what the peer has finished with. The peer writes this line, so reading it is slow.
  void read_credits() { acknowledge(out_.credits->consumed.load(std::memory_order_acquire)); }
  /// Returns whether a cell is free for sending.
  bool has_room() {
    if (unconsumed() > mask_) read_credits();
    return unconsumed() <= mask_;
  }
  /// Returns the cell that `post` will send. The caller fills in its payload after `has_room`.
  [[nodiscard]] Cell& next_cell() const { return out_.cells[sent_ & mask_]; }
  /// Begins to take that cell's cache lines from the peer, which is as slow as the message itself.
  /// A peer that polls the cell takes them back, so this pays only just before a `post`.
  void prefetch_next_cell(std::size_t payload_bytes) const {
    const std::size_t in_cell = payload_bytes <= kInlineBytes ? payload_bytes : 0;
    prefetch<Access::write>(&next_cell(), sizeof(Cell) - kInlineBytes + in_cell);
  }
  /// Stores to that cell's first line, if the cell is free, so that `post` may find the line in
  /// this core's cache. On Zen 5, a line that was only prefetched still makes the store wait.
  void dirty_next_cell() const {
    if (unconsumed() <= mask_) next_cell().consumed = received_;
  }
  void post(const call::Signature& signature) {
    Cell& cell = next_cell();
    cell.consumed = received_;
    cell.signature.assign(signature);
    cell.sequence.store(++sent_, std::memory_order_release);
    peers_doorbell_->ring();
  }

  /// Lowers `PayloadDescriptor::missing` in the message that was posted last.
  void announce_portion(std::uint32_t missing) const {
    missing_in(out_.cells[(sent_ - 1) & mask_]).store(missing, std::memory_order_release);
    peers_doorbell_->ring();
  }

  /// Returns whether the peer holds so few of this rank's slots that it may be given one of `pool`.
  bool may_share_slot(const SlotPool& pool) {
    if (shared_slots() >= pool.shared_per_link()) read_credits();
    return shared_slots() < pool.shared_per_link();
  }
  /// Notes that the next message refers to the slot of `loan`. The peer is one of its readers until
  /// it has consumed that message.
  void share_slot(SlotPool& pool, SlotPool::Loan& loan) {
    shared_[shared_end_++ & mask_] = {&pool, &loan, sent_};
  }

  /// Notes that the next message refers to a buffer of the caller's.
  void share_buffer() { buffer_free_at_ = sent_ + 1; }
  /// Returns whether the peer may still read a buffer of the caller's.
  bool may_read_buffer() {
    if (buffer_free_at_ && call::is_before(acknowledged_, *buffer_free_at_)) read_credits();
    if (buffer_free_at_ && !call::is_before(acknowledged_, *buffer_free_at_)) {
      buffer_free_at_.reset();
    }
    return buffer_free_at_.has_value();
  }

  /// The peer accepts puts for the current call at this offset in the shared file. It is
  /// `kNotShared` until a message of the call has announced one.
  [[nodiscard]] std::size_t peers_output() const { return peers_output_; }
  void set_peers_output(std::size_t offset) { peers_output_ = offset; }

  /// The peer's next message will probably be in this slot. The result is `kNoSlot` until the
  /// peer has named another.
  Slot take_likely_slot() { return std::exchange(likely_slot_, kNoSlot); }
  void set_likely_slot(Slot slot) { likely_slot_ = slot; }

  /// The peer may see parts of two receipts, but its `freed` is never older than its `taken`.
  void publish(const Receipt& receipt) const {
    in_.credits->freed.store(receipt.freed, std::memory_order_release);
    in_.credits->taken.store(receipt.taken, std::memory_order_release);
    in_.credits->wanted.store(receipt.wanted);
    peers_doorbell_->ring();
  }
  [[nodiscard]] Receipt peers_receipt() const {
    return {out_.credits->taken, out_.credits->freed, out_.credits->wanted};
  }

  // These serve direct reads.
  [[nodiscard]] const Lender* peers_lender() const { return peers_doorbell_->lender(); }
  void accept_loans() const { in_.credits->accepts_loans = true; }
  [[nodiscard]] bool peer_accepts_loans() const { return out_.credits->accepts_loans; }
  void announce_begin(Deadline now) const {
    in_.credits->consumed_at_begin.store(received_, std::memory_order_relaxed);
    in_.credits->began.store(now, std::memory_order_release);
  }
  void mark_first_message() { first_message_ = sent_; }
  /// Returns when the peer began the call of the marked message, or an earlier time.
  [[nodiscard]] Deadline peer_began() const {
    const Deadline began = out_.credits->began.load(std::memory_order_acquire);
    return out_.credits->consumed_at_begin == first_message_ ? began : Deadline{};
  }
  /// A step may be tried many times, but it reads a lent payload only once.
  [[nodiscard]] bool has_fetched() const { return fetched_ == received_; }
  void set_fetched() { fetched_ = received_; }

  [[nodiscard]] int peers_cpu() const { return peers_doorbell_->cpu(); }

 private:
  struct SharedSlot {
    SlotPool* pool;
    SlotPool::Loan* loan;
    std::uint32_t message;  // Messages are counted from 0 here.
  };

  static std::atomic_ref<std::uint32_t> missing_in(Cell& cell) {
    return std::atomic_ref(cell.descriptor.missing);
  }
  [[nodiscard]] std::uint32_t shared_slots() const { return shared_end_ - shared_begin_; }
  [[nodiscard]] std::uint32_t unconsumed() const { return sent_ - acknowledged_; }

  /// Takes back the cells and slots of the first `consumed` messages. The count that a cell carries
  /// may be older than what is known already.
  void acknowledge(std::uint32_t consumed) {
    if (sent_ - consumed >= unconsumed()) return;
    acknowledged_ = consumed;
    for (; shared_slots() > 0; ++shared_begin_) {
      const SharedSlot& oldest = shared_[shared_begin_ & mask_];
      if (!call::is_before(oldest.message, consumed)) break;
      oldest.pool->remove_reader(*oldest.loan);
    }
  }

  CellQueue in_;
  CellQueue out_;
  std::uint32_t mask_;
  std::uint32_t received_ = 0;
  std::uint32_t sent_ = 0;
  std::uint32_t acknowledged_ = 0;  // The peer is known to have consumed this many messages.
  std::uint32_t shared_begin_ = 0;
  std::uint32_t shared_end_ = 0;
  std::optional<std::uint32_t> buffer_free_at_;  // It is compared with `acknowledged_`.
  Doorbell* peers_doorbell_;
  std::size_t peers_output_ = kNotShared;
  Slot likely_slot_ = kNoSlot;
  std::uint32_t first_message_ = 0;
  std::optional<std::uint32_t> fetched_;
  std::vector<SharedSlot> shared_;  // This ring holds the slots that the peer has, oldest first.
};

}  // namespace ringway::transport
