// The shared-memory protocol, as one step of a schedule sees it. A step reads one message from each
// of its senders, computes one result, and sends that result to each of its receivers:
//
//   poll, acquire   for each sender: has its message arrived, and where is the payload?
//   reserve         has every receiver room, and how will the result travel?
//   write           the caller runs its kernel, with the targets that `add_targets` adds
//   commit          release the senders' messages, and post the new ones
//
// Nothing that a peer can see changes before `reserve` has succeeded. If `poll` or `reserve` fails,
// the caller drops the object and tries the whole step again later.
//
// A step that only sends may post its messages when it has written their first *portion*, and a
// step that only receives may use the portions as they come. Both cores then copy at the same time.
//
// A result travels to each receiver in the first of these ways that is possible:
//
//   inline          It fits into the cell.
//   put             The kernel writes it straight into the receiver's zero-copy output.
//   sender's buffer It stays in the caller's zero-copy buffer, and the receiver reads it there.
//   lent            It stays in the caller's ordinary memory, and the receiver has the kernel copy
//                   it (direct_read.hpp).
//   slot            The kernel writes it into a slot, which is transferred or shared
//   (slot_pool.hpp).
//
// Everything here is inlined into the executor, so that the object's fields live in registers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/units.hpp"
#include "call/signature.hpp"
#include "kernels/copies.hpp"
#include "kernels/kernels.hpp"
#include "os/affinity.hpp"
#include "transport/shm/shm_transport.hpp"

namespace ringway::transport {

/// The neighbours that a step exchanges messages with. They are named by their local ranks.
struct ShmPeers {
  struct Sender {
    int local_rank;
    std::uint16_t element_bytes;
  };

  std::vector<Sender> senders;
  std::vector<int> receivers;
  /// The result is final and has the same place in every rank's output, so it may be put there.
  bool may_put = false;
  /// The receivers are near enough to be given a slot. Slots that wandered over a large host would
  /// leave their NUMA node, and every rank would come to map them all.
  bool may_transfer = true;
  /// The output's later slices hold nothing that is still needed, so a batch may be read into them.
  bool may_read_ahead = false;
};

/// This many looks take about as long as a message between distant cores. Spinning for that long in
/// place is quicker than leaving the step and coming back.
inline constexpr unsigned kSpins = 2048;

/// With `kIsSmall`, the caller promises that every message of the call travels in its cell or in a
/// small slot, and the code for the other ways is left out. Known numbers of peers save the loops.
template <bool kIsSmall, std::size_t kSenders = std::dynamic_extent,
          std::size_t kReceivers = std::dynamic_extent>
class ShmStep {
 public:
  /// Every message of the step has `count` elements. The result's have `element_bytes` each.
  ShmStep(ShmTransport& transport, ShmCall& call, const ShmPeers& peers, std::size_t count,
          std::size_t element_bytes)
      : transport_(transport),
        links_(transport.links),
        call_(call),
        peers_(peers),
        senders_(peers.senders),
        receivers_(peers.receivers),
        count_(count),
        element_bytes_(element_bytes),
        bytes_(count * element_bytes) {
    if constexpr (kHasOnePeer)
      only_link_ = &links_.link(kSenders == 1 ? senders_[0].local_rank : receivers_[0]);
  }

  /// If the only sender's message is there already, its payload can travel to this core together
  /// with its cell, and need not wait until the cell has said where it is. For a long payload on an
  /// oversubscribed host, that was slower.
  void prefetch() const {
    if (senders_.size() != 1 || (!kIsSmall && transport_.oversubscribed)) return;
    const ShmPeers::Sender sender = *senders_.begin();
    const std::size_t bytes = count_ * sender.element_bytes;
    if (is_inline(bytes)) return;
    links_.prefetch(link_with(sender.local_rank).take_likely_slot(),
                    std::min(bytes, kSmallSlotBytes));
  }

  /// A rank that gets a message of one cache line will probably soon send one back. Each time that
  /// this is called, the rank takes the line for its answer away from the only sender. If the
  /// answer is written before that rank polls for it, it costs one trip between the cores, and not
  /// two. Longer messages gain nothing, because their other lines set the pace.
  void prepare_answer() const {
    const ShmPeers::Sender sender = *senders_.begin();
    if (count_ * sender.element_bytes <= kOneLineBytes)
      link_with(sender.local_rank).dirty_next_cell();
  }

  /// Returns the signature of the next sender's message, or null if that has not arrived.
  [[nodiscard]] const call::Signature* poll() const {
    const ShmLink& link = link_with(senders_[acquired_].local_rank);
    const bool has_arrived =
        transport_.oversubscribed
            ? link.has_message(0) || (spinning_pays() && link.has_message(kSpins))
            : link.has_message(kSpins);
    return has_arrived ? &link.message().signature : nullptr;
  }

  /// Returns the payload of the message that `poll` has found, and moves on to the next sender. The
  /// caller must have checked the signature, because the message's size is taken on trust. A
  /// payload that was put lies `in_output` bytes into `output`. The payload may be read until
  /// `commit`. A lent payload is read into that place too. If its sender has failed, the result is
  /// null, and the step must wait for the news of that failure.
  const std::byte* acquire(std::byte* output, std::size_t in_output) {
    const ShmPeers::Sender sender = senders_[acquired_++];
    ShmLink& link = link_with(sender.local_rank);
    const std::size_t bytes = count_ * sender.element_bytes;
    if (is_inline(bytes)) return link.message().bytes.data();

    const PayloadDescriptor& payload = link.message().descriptor;
    if (payload.kind == Kind::shared_slot) link.set_likely_slot(payload.offset);
    if (kIsSmall) return links_.address(payload.slot);
    is_incomplete_ |= link.missing() > 0;
    link.set_peers_output(payload.senders_output);
    if (payload.kind == Kind::senders_buffer) return transport_.address_of(payload.offset);
    if (payload.kind == Kind::put) return output + in_output;
    if (payload.kind == Kind::lent) [[unlikely]] {
      const std::size_t wanted = peers_.may_read_ahead ? payload.batch_bytes : bytes;
      if (wanted > 0 && !link.has_fetched() &&
          !transport_.direct.read(sender.local_rank, payload.offset, {output + in_output, wanted}))
        return nullptr;
      link.set_fetched();
      call_.has_borrowed = true;
      return output + in_output;
    }
    return links_.address(payload.slot);
  }

  /// Returns whether an acquired message lacks a portion, or an earlier attempt has used some.
  [[nodiscard]] bool is_incomplete() const {
    return !kIsSmall && !senders_.empty() && (is_incomplete_ || call_.elements_taken > 0);
  }

  /// Returns how many elements all the acquired messages have. It spins for a moment while that is
  /// less than `wanted`.
  [[nodiscard]] std::size_t await_elements(std::size_t wanted) const {
    std::size_t ready = count_;
    for (const ShmPeers::Sender& sender : senders_) {
      const ShmLink& link = link_with(sender.local_rank);
      std::size_t written = count_ - link.missing();
      for (unsigned spin = 0; written < wanted && spin < kSpins; ++spin)
        written = count_ - link.missing();
      if (written < wanted) call_.awaited_neighbour = sender.local_rank;
      ready = std::min(ready, written);
    }
    return ready;
  }

  /// Offers the result at `address` in the caller's ordinary memory, for `reserve` to use. See
  /// `PayloadDescriptor::batch_bytes`.
  void lend(const std::byte* address, std::size_t batch_bytes) {
    lent_ = address;
    batch_bytes_ = batch_bytes;
  }

  /// Decides how the result will travel. If a receiver has no room, it reserves nothing and returns
  /// false. `stays_at` is the offset in the shared file at which the result stays unchanged for the
  /// rest of the call, or `kNotShared`.
  [[nodiscard]] bool reserve(std::size_t stays_at) {
    for (const int receiver : receivers_) {
      if (!link_with(receiver).has_room()) return refuse(receiver);
      if (!puts_to(receiver)) ++readers_;
    }
    if (readers_ == 0 || is_inline(bytes_)) return true;
    if (!kIsSmall && stays_at != kNotShared && bytes_ >= kMinZeroCopyBytes) {
      buffer_offset_ = stays_at;
      return true;
    }
    if (!kIsSmall && lent_ != nullptr) {
      buffer_offset_ = reinterpret_cast<std::uintptr_t>(lent_);
      return true;
    }
    SlotPool& pool = pool_for(bytes_);
    for (const int receiver : receivers_) {
      // Where many ranks share a cache, few slots matter more than the time to read the credits.
      if (!kIsSmall && transport_.oversubscribed && !peers_.may_transfer)
        link_with(receiver).read_credits();
      if (!link_with(receiver).may_share_slot(pool)) return refuse(receiver);
    }
    take_slot(pool);
    return true;
  }

  /// Calls `compute`, which must write the result to the targets of `add_targets`, and returns what
  /// it returns. The call is left out if the previous step has already filled the slot.
  template <class Compute>
  const std::byte* write(const Compute& compute) {
    if (kIsSmall) return compute();
    if (is_prefilled()) return nullptr;
    if (loan_ == nullptr || bytes_ < kMinTimedFillBytes) return compute();
    StoreChoice& choice = transport_.store_choice;
    streams_to_slot_ = choice.is_other();
    const auto now = [&] { return choice.is_timed() ? Clock::now() : Deadline{}; };
    const Deadline start = now();
    const std::byte* const result = compute();
    choice.record(bytes_, now() - start);
    return result;
  }

  /// Adds the transport's targets to the caller's, for the part of the result that starts
  /// `in_message` bytes into the message and `in_output` bytes into an output. If that part is a
  /// mere copy of `original`, this may instead fill the slot itself.
  void add_targets(kernels::TargetList& targets, std::span<const std::byte> original,
                   std::size_t in_message, std::size_t in_output, bool streams_to_output) const {
    // A slot that was transferred earlier is in other caches too, if a ring has passed it on.
    const bool may_be_held =
        !kIsSmall && pool_ != nullptr && slot_came_from_ == nullptr && targets.size() == 0;
    if (!original.empty() && (readers_hold_slot() || may_be_held) && !streams_to_slot_) {
      kernels::overwrite(slot_data_ + in_message, original.data(), original.size());
    } else if (pool_ != nullptr) {
      targets.add(slot_data_ + in_message, streams_to_slot_);
    }
    for (const int receiver : receivers_) {
      if (!puts_to(receiver)) continue;
      std::byte* const output = transport_.address_of(link_with(receiver).peers_output());
      targets.add(output + in_output, streams_to_output);
    }
  }

  /// Returns the slot that `reserve` has taken, or null.
  [[nodiscard]] std::byte* slot() const { return slot_data_; }

  /// A slot that has not just arrived, and is not given away, is in the caches of its last readers.
  [[nodiscard]] bool readers_hold_slot() const {
    return loan_ != nullptr && slot_came_from_ == nullptr;
  }

  /// Ends the step. `result` is read only if `copies_inline`.
  void commit(const std::byte* result, const call::Signature& signature) {
    // The result may lie in a message that is about to be released.
    for (const int receiver : receivers_) fill_cell(receiver, result);
    // Releasing first lets the new messages carry the credits for the old ones.
    release_messages();
    for (const int receiver : receivers_) link_with(receiver).post(signature);
  }

  /// This is all that `commit` does in a step without receivers.
  void release_messages() {
    for (const ShmPeers::Sender& sender : senders_) {
      // A sender that needs no answer has probably posted its next message by now.
      if (!kIsSmall && receivers_.empty()) link_with(sender.local_rank).prefetch_message_after();
      release(sender);
    }
  }

  /// This takes the place of `commit` in a step that has a slot and no senders. The caller has
  /// written the elements from `first` up to `end`, and the step ends with the last element.
  void commit_portion(std::size_t first, std::size_t end, const call::Signature& signature) {
    const auto missing = static_cast<std::uint32_t>(count_ - end);
    for (const int receiver : receivers_) {
      if (first > 0) {
        link_with(receiver).announce_portion(missing);
      } else {
        describe(receiver, missing);
        link_with(receiver).post(signature);
      }
    }
  }

  /// Returns whether `commit` will copy the result into cells.
  [[nodiscard]] bool copies_inline() const { return is_inline(bytes_) && !receivers_.empty(); }
  /// Returns whether the receivers will read the result in the caller's buffer.
  [[nodiscard]] bool shares_buffer() const { return buffer_offset_ != kNotShared; }

  /// Returns the first sender's slot if this rank now owns it, and null otherwise. The rank's next
  /// message of the same size will get that slot, so the caller may fill it early. It then sets
  /// `ShmCall::prefilled_slot`.
  [[nodiscard]] std::byte* slot_to_prefill() const {
    const Slot* const slot = transferred_slot(*senders_.begin());
    return slot == nullptr ? nullptr : links_.address(*slot);
  }

 private:
  using Kind = PayloadDescriptor::Kind;

  static constexpr std::size_t kMaxBytesForSpinning = 32 * kKiB;
  static constexpr bool kHasOnePeer =
      (kSenders == 1 && kReceivers == 0) || (kSenders == 0 && kReceivers == 1);

  [[nodiscard]] ShmLink& link_with(int local_rank) const {
    return kHasOnePeer ? *only_link_ : links_.link(local_rank);
  }
  bool refuse(int receiver) {
    call_.awaited_neighbour = receiver;
    return false;
  }
  static bool is_inline(std::size_t bytes) { return bytes <= kInlineBytes; }
  [[nodiscard]] SlotPool& pool_for(std::size_t bytes) const {
    return kIsSmall ? links_.small_pool() : links_.pool_for(bytes);
  }

  /// On an oversubscribed host, giving up the core helps only if a missing sender runs on this
  /// core. But a long message takes its sender more time than a context switch.
  [[nodiscard]] bool spinning_pays() const {
    const int cpu = os::current_cpu();
    links_.doorbell().set_cpu(cpu);
    if (!kIsSmall && bytes_ > kMaxBytesForSpinning) return false;
    return std::ranges::all_of(senders_.subspan(acquired_), [&](const ShmPeers::Sender& sender) {
      const ShmLink& link = link_with(sender.local_rank);
      return link.peers_cpu() != cpu || link.has_message(0);
    });
  }

  [[nodiscard]] bool puts_to(int receiver) const {
    return !kIsSmall && !is_inline(bytes_) && peers_.may_put &&
           link_with(receiver).peers_output() != kNotShared;
  }

  [[nodiscard]] const Slot* transferred_slot(const ShmPeers::Sender& sender) const {
    if (is_inline(count_ * sender.element_bytes)) return nullptr;
    const PayloadDescriptor& payload = link_with(sender.local_rank).message().descriptor;
    return payload.kind == Kind::transferred_slot ? &payload.slot : nullptr;
  }

  /// The best slot is one that arrives in this very step: the result then overwrites a source whose
  /// lines the kernel has just loaded.
  void take_slot(SlotPool& pool) {
    for (const ShmPeers::Sender& sender : senders_) {
      const Slot* const slot = transferred_slot(sender);
      if (slot == nullptr || sender.element_bytes != element_bytes_) continue;
      pool.adopt(*slot);
      slot_came_from_ = &sender;
      break;
    }
    pool_ = &pool;
    slot_ = pool.take();
    slot_data_ = links_.address(slot_);
    if (readers_ > 1 || !peers_.may_transfer || !pool.try_transfer())
      loan_ = &pool.lend(slot_, readers_);
  }

  bool is_prefilled() {
    const std::byte* const prefilled = std::exchange(call_.prefilled_slot, nullptr);
    return pool_ != nullptr && slot_data_ == prefilled;
  }

  void fill_cell(int receiver, const std::byte* result) {
    if (is_inline(bytes_)) return link_with(receiver).next_cell().fill(result, bytes_);
    describe(receiver, 0);
  }

  void describe(int receiver, std::uint32_t missing) {
    ShmLink& link = link_with(receiver);
    Kind kind = Kind::transferred_slot;
    std::size_t offset = buffer_offset_;
    if (puts_to(receiver)) {
      kind = Kind::put;
    } else if (!kIsSmall && pool_ == nullptr) {
      kind = lent_ != nullptr ? Kind::lent : Kind::senders_buffer;
      link.share_buffer();
      call_.has_shared_buffer = true;
    } else if (loan_ != nullptr) {
      kind = Kind::shared_slot;
      offset = pool_->next();
      link.share_slot(*pool_, *loan_);
    }
    PayloadDescriptor& payload = link.next_cell().descriptor;
    payload = {kind, missing, {slot_}, offset, call_.put_offset};
    if (kind == Kind::lent) payload.batch_bytes = batch_bytes_;
  }

  void release(const ShmPeers::Sender& sender) {
    if (const Slot* const slot = transferred_slot(sender);
        slot != nullptr && &sender != slot_came_from_) {
      pool_for(count_ * sender.element_bytes).adopt(*slot);
    }
    link_with(sender.local_rank).consume();
  }

  ShmTransport& transport_;
  HostLinks& links_;
  ShmLink* only_link_ = nullptr;
  ShmCall& call_;
  const ShmPeers& peers_;
  std::span<const ShmPeers::Sender, kSenders> senders_;
  std::span<const int, kReceivers> receivers_;
  std::size_t count_;
  std::size_t element_bytes_;
  std::size_t bytes_;  // This is the size of the result.

  std::size_t acquired_ = 0;
  bool is_incomplete_ = false;

  // Receivers that get no put are readers. They read the caller's buffer, or else a slot of
  // `pool_`.
  std::size_t readers_ = 0;
  std::size_t buffer_offset_ = kNotShared;
  const std::byte* lent_ = nullptr;
  std::size_t batch_bytes_ = 0;
  SlotPool* pool_ = nullptr;
  Slot slot_ = 0;
  std::byte* slot_data_ = nullptr;
  SlotPool::Loan* loan_ = nullptr;  // This is set if the slot is shared, and not transferred.
  bool streams_to_slot_ = false;
  const ShmPeers::Sender* slot_came_from_ = nullptr;
};

}  // namespace ringway::transport
