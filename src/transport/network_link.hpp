#pragma once

#include <poll.h>

#include <cstddef>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "call/signature.hpp"

namespace ringway::transport {

/// Messages to and from one peer that shares no memory: a signature, and as many bytes as both
/// sides expect. Nothing blocks. A broken link merely stops moving; the caller finds out who is to
/// blame.
class NetworkLink {
 public:
  NetworkLink() = default;
  NetworkLink(const NetworkLink&) = delete;
  NetworkLink& operator=(const NetworkLink&) = delete;
  virtual ~NetworkLink() = default;

  /// Whether fewer than `kLinkDepth` messages are queued.
  [[nodiscard]] virtual bool has_room() const = 0;
  [[nodiscard]] virtual bool is_flushed() const = 0;
  /// Sends what it can and queues the rest. It may do so by reference if `payload_stays` as it is
  /// until it has been sent.
  virtual void send(const call::Signature& signature, std::span<const std::byte> payload,
                    bool payload_stays) = 0;
  /// Returns `is_flushed`.
  virtual bool flush() = 0;

  /// Reads on into `payload`, and returns whether the message is whole. Call it with the same
  /// payload until `consume`.
  virtual bool receive(std::span<std::byte> payload) = 0;
  /// The arriving message's signature, or null if that is not here yet.
  [[nodiscard]] virtual const call::Signature* arriving() const = 0;
  virtual void consume() = 0;

  [[nodiscard]] virtual bool is_broken() const = 0;
  /// Adds what the link is waiting for, if anything, and returns how long it can be left alone.
  virtual Duration prepare_to_sleep(std::vector<pollfd>& events) = 0;
};

}  // namespace ringway::transport
