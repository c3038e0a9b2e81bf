// The interface through which the executor reaches a peer that shares no memory with this rank.
// `TcpLink` and the UCX module implement it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "call/signature.hpp"
#include "os/poll.hpp"

namespace ringway::transport {

/// An ordered stream of messages in each direction. A message is a call's signature and a payload
/// whose length both ends know from their schedules. No call blocks. A broken link only stops
/// making progress, and the control plane then finds the rank at fault.
class NetworkLink {
 public:
  NetworkLink() = default;
  NetworkLink(const NetworkLink&) = delete;
  NetworkLink& operator=(const NetworkLink&) = delete;
  virtual ~NetworkLink() = default;

  /// Returns true if fewer than `schedule::kLinkDepth` messages are queued. `send` requires this.
  [[nodiscard]] virtual bool has_room() const = 0;
  /// Returns true if no message is queued.
  [[nodiscard]] virtual bool is_flushed() const = 0;
  /// Sends as much as possible and queues the rest. With `payload_stays`, the caller leaves the
  /// payload unchanged until it has been sent, so that the link need not copy it.
  virtual void send(const call::Signature& signature, std::span<const std::byte> payload,
                    bool payload_stays) = 0;
  /// Sends more of the queue, and returns `is_flushed()`.
  virtual bool flush() = 0;

  /// Receives more of the next message into `payload`, and returns true once it is complete. The
  /// caller must pass the same `payload` until it calls `consume`.
  virtual bool receive(std::span<std::byte> payload) = 0;
  /// Returns the signature of the next message, or null if `receive` has not seen it yet.
  [[nodiscard]] virtual const call::Signature* arriving() const = 0;
  /// Moves on from a complete message to the next one.
  virtual void consume() = 0;

  [[nodiscard]] virtual bool is_broken() const = 0;
  /// Appends the events that the link waits for, if any. Returns the longest time for which the
  /// caller may sleep on them.
  virtual Duration prepare_to_sleep(std::vector<os::PollEvent>& events) = 0;
};

}  // namespace ringway::transport
