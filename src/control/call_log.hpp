// Numbers this rank's collective calls, and keeps the signatures of the latest ones, so that the
// service thread can answer "which call are you in?".
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/digest.hpp"
#include "call/signature.hpp"

namespace ringway::control {

/// A ring buffer that the calling thread writes with no lock and no fence. A reader on another
/// thread checks after reading, as with a seqlock, that the entry has not been overwritten.
class CallLog {
 public:
  /// Writes the next sequence number into `signature`, whose number must be 0, and logs the call.
  void record(call::Signature& signature) {
    const std::uint32_t sequence = next_sequence();
    signature.assign(signature, sequence);
    const Words words = signature.words();
    auto& entry = entries_[sequence % kCapacity];
    entry[0].store(words[0], std::memory_order_release);
    entry[1].store(words[1], std::memory_order_release);
    entry[2].store(words[2], std::memory_order_release);
    digest_ = mix(mix(mix(digest_, words[0]), words[1]), words[2]);
    latest_.store(sequence, std::memory_order_release);
  }

  /// Only the thread that records may call this.
  [[nodiscard]] std::uint32_t next_sequence() const {
    return latest_.load(std::memory_order_relaxed) + 1;
  }
  [[nodiscard]] bool has_entered(std::uint32_t sequence) const {
    return !call::is_before(latest_.load(std::memory_order_acquire), sequence);
  }

  /// Returns nothing if the call has not been made yet, or its entry may have been overwritten.
  [[nodiscard]] std::optional<call::Signature> find(std::uint32_t sequence) const {
    if (!has_entered(sequence)) return std::nullopt;
    Words words{};
    for (std::size_t word = 0; word < words.size(); ++word) {
      words[word] = entries_[sequence % kCapacity][word].load(std::memory_order_acquire);
    }
    const bool maybe_overwritten = has_entered(sequence + kCapacity - 1);
    return maybe_overwritten ? std::nullopt : std::optional{std::bit_cast<call::Signature>(words)};
  }

  /// Returns a digest of all signatures so far. Only the thread that calls `record` may read it.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  static constexpr std::uint32_t kCapacity = 256;
  using Words = call::Signature::Words;

  std::atomic<std::uint32_t> latest_ = 0;
  std::uint64_t digest_ = 0;
  std::array<std::array<std::atomic<std::uint64_t>, 3>, kCapacity> entries_{};
};

}  // namespace ringway::control
