// Where the slots of a host lie in its shared file.
//
// A rank may come to need a few slots for each neighbour, which makes the host's total grow with
// the square of its ranks. But most schedules use only a few neighbours. So the slots are laid out
// in *generations*, each of which doubles the slots of every rank, and a generation is mapped only
// when one of its slots is first used. On a host of up to 16 ranks, the first has all the slots.
//
// No page holds slots of two ranks. A slot is first written by the rank that it starts with, so the
// system puts its pages near that rank.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/prefetch.hpp"
#include "base/units.hpp"
#include "os/shared_file.hpp"

namespace ringway::transport {

/// A slot is named by its offset in the shared file.
using Slot = std::size_t;
inline constexpr Slot kNoSlot = SIZE_MAX;

class SlotArea {
 public:
  /// Each rank starts with `count` slots of this kind.
  struct Kind {
    std::size_t bytes;
    std::size_t count;
  };
  using Kinds = std::array<Kind, 2>;

  /// The slots begin at the offset `start`. The file must outlive this object.
  SlotArea(const os::FileDescriptor& file, std::size_t start, std::size_t ranks,
           const Kinds& kinds);

  /// Returns the start of the file, which is mapped together with the first generation.
  [[nodiscard]] std::byte* file_start() const { return first_.data(); }
  /// Returns one of the slots that a rank starts with. `kind` is an index into the kinds.
  [[nodiscard]] Slot slot(std::size_t kind, std::size_t rank, std::size_t index) const;
  /// Throws if the slot's generation is new and a limit forbids mapping it.
  std::byte* address(Slot slot) {
    if (slot >= first_.size()) [[unlikely]] {
      return later_address(slot);
    }
    return first_.data() + slot;
  }
  /// Begins to load the first `bytes` of a slot into the cache, if it is in the first generation.
  template <Access kAccess>
  void prefetch(Slot slot, std::size_t bytes) const {
    if (slot < first_.size()) ringway::prefetch<kAccess>(first_.data() + slot, bytes);
  }

 private:
  struct Generation {
    /// The slots of one kind lie rank by rank.
    struct Part {
      std::size_t start;
      std::size_t count;  ///< Each rank has this many.
      std::size_t stride;
      std::size_t rank_stride;
    };
    std::size_t start;
    std::size_t end;
    std::array<Part, std::tuple_size_v<Kinds>> parts;
    std::unique_ptr<os::Mapping> mapping;
  };

  static std::vector<Generation> lay_out(std::size_t start, std::size_t ranks, const Kinds& kinds);
  [[gnu::noinline]] std::byte* later_address(Slot slot);

  const os::FileDescriptor& file_;
  std::vector<Generation> generations_;
  os::Mapping first_;
};

}  // namespace ringway::transport
