// Finds the started calls whose buffers a new call would use.
//
// Collectives and messages run apart. But a program may start a receive and then reduce its buffer,
// and rely on the order in which it issued the two. So a call first waits for those of the other
// kind that write what it uses, or read what it writes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/backend.hpp"

namespace ringway::engine {

/// Only the thread that issues calls may use it. A lookup takes amortised logarithmic time.
class BufferClaims {
 public:
  using Bytes = std::span<const std::byte>;

  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  /// The claim lasts until `call` is done.
  void add(Bytes bytes, bool writes, const std::shared_ptr<Completion>& call);
  /// Returns an unfinished call that is in the way of this use of `bytes`, or null.
  std::shared_ptr<Completion> find(Bytes bytes, bool writes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
    if (begin >= highest_ || begin + bytes.size() <= lowest_ || bytes.empty()) return nullptr;
    return search(begin, begin + bytes.size(), writes);
  }

 private:
  struct Claim {
    std::uintptr_t begin;
    std::uintptr_t end;
    bool writes;
    std::weak_ptr<Completion> call;
  };
  /// The claims of a group have the same access, and lengths with the same highest bit.
  struct Group {
    bool writes;
    std::size_t max_bytes;
    auto operator<=>(const Group&) const = default;
  };
  using Claims = std::multimap<std::uintptr_t, Claim>;  // The key is the first address.

  std::shared_ptr<Completion> search(std::uintptr_t begin, std::uintptr_t end, bool writes);
  void sweep();
  void widen_to(const Claim& claim);

  /// Most claims end before any lookup comes near them, so only a search puts them into groups.
  std::vector<Claim> ungrouped_;
  std::map<Group, Claims> groups_;
  std::size_t size_ = 0;
  std::size_t next_sweep_ = 0;
  // All claims lie between these two addresses.
  std::uintptr_t lowest_ = UINTPTR_MAX;
  std::uintptr_t highest_ = 0;
};

}  // namespace ringway::engine
