#pragma once

#include <atomic>
#include <cstdint>

#include "base/units.hpp"

namespace ringway::transport {

/// Neighbouring cache lines are fetched together, so words with different writers lie this far
/// apart.
inline constexpr std::size_t kLinePair = 2 * kCacheLine;

/// Lets a rank sleep until a peer has news; it lives in shared memory. The sleeper arms it, looks
/// once more, and sleeps. Ringing has no fence, which would cost every message as much as the
/// message itself, so a ring can be missed: a first sleep must be short.
class alignas(kLinePair) Doorbell {
 public:
  void ring() {
    if (is_armed()) [[unlikely]] {
      wake();
    }
  }
  [[nodiscard]] bool is_armed() const { return armed_.load(std::memory_order_relaxed) != 0; }
  void arm() { armed_.exchange(1); }
  void disarm() { armed_.store(0, std::memory_order_relaxed); }
  void sleep(Duration longest);

  /// The processor that the rank last waited on. Only ranks that take turns keep it up to date.
  [[nodiscard]] int cpu() const { return cpu_.load(std::memory_order_relaxed); }
  void set_cpu(int cpu) {
    if (cpu != this->cpu()) cpu_.store(cpu, std::memory_order_relaxed);
  }

 private:
  void wake();

  std::atomic<std::uint32_t> armed_;
  std::atomic<int> cpu_;
};

}  // namespace ringway::transport
