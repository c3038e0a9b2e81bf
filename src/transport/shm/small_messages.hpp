// The steps that only send, or only receive, a message that fits into a small slot.
#pragma once

#include <span>

#include "kernels/copies.hpp"
#include "transport/shm/shm_step.hpp"

namespace ringway::transport {

/// Sends `data` to all receivers, and returns true. If one has no room, this sends nothing.
template <std::size_t kReceivers>
bool send_small(ShmTransport& transport, ShmCall& call, const ShmPeers& peers,
                const call::Signature& signature, std::span<const std::byte> data) {
  ShmStep<true, 0, kReceivers> step(transport, call, peers, data.size(), 1);
  if (!step.reserve(kNotShared)) return false;
  if (step.readers_hold_slot() && data.size() > kernels::kMaxVectorCopyBytes) {
    kernels::overwrite(step.slot(), data.data(), data.size());
  } else if (step.slot() != nullptr) {
    kernels::copy_small(step.slot(), data.data(), data.size());
  }
  step.commit(data.data(), signature);
  return true;
}

/// Takes a message of `count` elements from the only sender, if one has arrived and
/// `accepts(signature)` is true. It passes the payload to `use`, and returns whether it has.
template <class Accepts, class Use>
bool receive_small(ShmTransport& transport, const ShmPeers& peers, std::size_t count,
                   const Accepts& accepts, const Use& use) {
  ShmCall call;
  ShmStep<true, 1, 0> step(transport, call, peers, count, 1);
  step.prefetch();
  step.prepare_answer();
  const call::Signature* const arrived = step.poll();
  if (arrived == nullptr || !accepts(*arrived)) return false;
  use(step.acquire(nullptr, 0));
  step.commit(nullptr, {});
  step.prepare_answer();  // The sender may have polled the line in the meantime.
  return true;
}

}  // namespace ringway::transport
