// The shared-memory transport at the level of a whole call: when neighbours may touch the caller's
// zero-copy buffers, and when the caller has them back. shm_step.hpp moves the data.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "transport/shm/direct_read.hpp"
#include "transport/shm/host_links.hpp"
#include "transport/shm/shared_heap.hpp"
#include "transport/shm/timed_choice.hpp"

namespace ringway::transport {

/// For a smaller payload, waiting until a peer has finished with the buffer costs more than a copy.
inline constexpr std::size_t kMinZeroCopyBytes = kSmallSlotBytes + 1;

/// This is what the transport remembers between the steps of one call.
struct ShmCall {
  /// These parts of the caller's buffers are zero-copy.
  SharedPart input;
  SharedPart output;
  /// Neighbours may write results straight into the output, which is at this offset.
  std::size_t put_offset = kNotShared;
  bool has_shared_buffer = false;  ///< Some message has referred to the input or the output.
  bool lends = false;              ///< Neighbours read long messages from the caller's memory.
  bool has_borrowed = false;       ///< This rank has read one from a neighbour's memory.
  /// This local rank had no room, or had not written its next portion, when a step last failed.
  int awaited_neighbour = 0;
  std::uint32_t elements_taken = 0;  ///< The step has used this many of its incomplete messages.
  /// The previous step has already copied the next step's result into this slot.
  const std::byte* prefilled_slot = nullptr;
};

/// One rank's state of the transport.
struct ShmTransport {
  HostLinks& links;
  SharedHeap& heap;
  bool oversubscribed;  ///< This host runs more ranks than it has cores for them.
  DirectReader direct;
  StoreChoice store_choice{};
  LocalHeap::Views views{};

  /// Returns the address of a neighbour's zero-copy buffer.
  std::byte* address_of(std::size_t offset) { return heap.address_of(offset, views); }

  /// Prepares a new `call`, which will send to the local ranks `receivers`.
  void begin(ShmCall& call, std::span<const std::byte> input, std::span<const std::byte> output,
             bool accepts_puts, std::span<const int> receivers) const {
    if (std::max(input.size(), output.size()) >= kMinZeroCopyBytes && heap.is_used()) {
      call.input = heap.find(input);
      call.output = heap.find(output);
      if (accepts_puts) call.put_offset = call.output.offset_of(0, output.size());
    }
    for (const int receiver : receivers) links.link(receiver).set_peers_output(kNotShared);
  }

  /// Returns one of the `receivers` that may still read the caller's buffers. The call must not
  /// return while there is one.
  [[nodiscard]] std::optional<int> pending_reader(const ShmCall& call,
                                                  std::span<const int> receivers) const {
    if (!call.has_shared_buffer) return std::nullopt;
    for (const int receiver : receivers) {
      if (links.link(receiver).may_read_buffer()) return receiver;
    }
    return std::nullopt;
  }

  /// Puts the buffers of a failed call out of the neighbours' reach.
  void abandon(std::span<const std::byte> input, std::span<const std::byte> output) {
    direct.revoke();
    heap.withdraw(input);
    heap.withdraw(output);
  }
};

}  // namespace ringway::transport
