// The layout of a message in shared memory.
//
// Each direction between two ranks is a queue: a ring of cells with one writer and one reader. A
// cell holds one message. The writer stores the cell's sequence number last, and the reader polls
// that word, so a small message costs one cache-line transfer and no other synchronisation. The
// reader returns cells by counting them in `Credits`.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "call/signature.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/shared_heap.hpp"
#include "transport/shm/slot_area.hpp"

namespace ringway::transport {

/// A payload of at most this many bytes travels inside its cell.
inline constexpr std::size_t kInlineBytes = 96;
/// A payload of at most this many bytes is in the same cache line as the cell's sequence number.
inline constexpr std::size_t kOneLineBytes = kInlineBytes - kCacheLine;

/// Says where the payload of a message is, when it is too long for its cell.
struct PayloadDescriptor {
  enum class Kind : std::uint32_t {
    /// The payload is in `slot`. The receiver may only read it, and the sender keeps the slot.
    /// `offset` is the slot that the sender's next message of this size will probably have.
    shared_slot,
    /// The payload is in `slot`, which now belongs to the receiver's pool.
    transferred_slot,
    /// The payload is in the sender's zero-copy buffer, at `offset` in the shared file.
    senders_buffer,
    /// The sender has written the payload straight into the receiver's zero-copy output.
    put,
    /// The payload is in the sender's ordinary memory, at the address `offset` (direct_read.hpp).
    lent,
  };

  Kind kind;
  /// The sender has yet to write this many elements at the end of the slot. It lowers the number
  /// after it has posted the cell, so that the receiver can begin with the first portion.
  std::uint32_t missing;
  union {
    Slot slot;
    /// A lent payload and those of the next messages lie together, and have this many bytes. It is
    /// 0 in those next messages.
    std::size_t batch_bytes;
  };
  std::size_t offset;
  /// The receiver may put later results of this call into the sender's output, which is at this
  /// offset in the shared file. `kNotShared` forbids that.
  std::size_t senders_output;
};

/// One message.
struct alignas(kLinePair) Cell {
  /// The message's number in its queue, from 1. The sender stores it last.
  std::atomic<std::uint32_t> sequence;
  /// A copy of the sender's credits for the opposite queue, which saves the receiver from reading
  /// another cache line.
  std::uint32_t consumed;
  call::Signature signature;
  union {
    std::array<std::byte, kInlineBytes> bytes;
    PayloadDescriptor descriptor;
  };

  /// Copies an inline payload. The most common sizes take two fixed-size moves, which may overlap,
  /// and so need no call and no loop.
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
static_assert(sizeof(PayloadDescriptor) <= kOneLineBytes);

/// This is what the receiver of the callers' sends tells their sender (engine/exchange.hpp). Each
/// number only grows, so a receipt replaces all earlier ones.
struct Receipt {
  std::uint64_t taken = 0;   ///< Eager sends of this total cost have left the link.
  std::uint64_t freed = 0;   ///< Those of this total cost have found their receive.
  std::uint64_t wanted = 0;  ///< The offer with this number has found its receive.
};

/// Counts the messages of a queue that its reader has finished with.
struct alignas(kLinePair) Credits {
  std::atomic<std::uint32_t> consumed;
  std::atomic<bool> accepts_loans;  ///< The reader can read the writer's ordinary memory.
  /// The reader began its latest long call at this time, when it had consumed this many messages.
  std::atomic<std::uint32_t> consumed_at_begin;
  std::atomic<Deadline> began;
  /// These hold the reader's latest `Receipt`. They change seldom, so they have a line of their
  /// own.
  alignas(kCacheLine) std::atomic<std::uint64_t> taken;
  std::atomic<std::uint64_t> freed;
  std::atomic<std::uint64_t> wanted;
};
static_assert(sizeof(Credits) == kLinePair);

/// One direction of a link. Both pointers lead into shared memory.
struct CellQueue {
  Credits* credits;
  Cell* cells;
};

}  // namespace ringway::transport
