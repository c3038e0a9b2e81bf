#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <numeric>
#include <optional>

#include "base/digest.hpp"
#include "call/signature.hpp"

namespace ringway::control {

/// This rank's latest collective calls. The calling thread writes it, with no lock and no fence,
/// and the service thread reads it to answer "which call are you in?".
class CallLog {
 public:
  /// Gives a signature that has no sequence number the next one.
  void record(call::Signature& signature) {
    const std::uint32_t sequence = latest_.load(std::memory_order_relaxed) + 1;
    auto words = std::bit_cast<Words>(signature);
    // As a whole word, because reading one that was just stored in parts stalls.
    words[2] |= std::bit_cast<Words>(call::Signature{.sequence = sequence, .collective = {}})[2];
    signature = std::bit_cast<call::Signature>(words);
    auto& entry = entries_[sequence % kLength];
    for (std::size_t word = 0; word < words.size(); ++word) {
      entry[word].store(words[word], std::memory_order_release);
    }
    digest_ = std::accumulate(words.begin(), words.end(), digest_, mix);
    latest_.store(sequence, std::memory_order_release);
  }

  [[nodiscard]] bool has_entered(std::uint32_t sequence) const {
    return !call::is_before(latest_.load(std::memory_order_acquire), sequence);
  }

  /// Nothing if the call has not been made, or was too long ago.
  [[nodiscard]] std::optional<call::Signature> find(std::uint32_t sequence) const {
    if (!has_entered(sequence)) return std::nullopt;
    Words words{};
    for (std::size_t word = 0; word < words.size(); ++word) {
      words[word] = entries_[sequence % kLength][word].load(std::memory_order_acquire);
    }
    const bool maybe_overwritten = has_entered(sequence + kLength - 1);
    return maybe_overwritten ? std::nullopt : std::optional{std::bit_cast<call::Signature>(words)};
  }

  /// Of all calls so far. For the calling thread only.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  static constexpr std::uint32_t kLength = 256;
  using Words = std::array<std::uint64_t, 3>;

  std::atomic<std::uint32_t> latest_ = 0;
  std::uint64_t digest_ = 0;
  std::array<std::array<std::atomic<std::uint64_t>, 3>, kLength> entries_{};
};

}  // namespace ringway::control
