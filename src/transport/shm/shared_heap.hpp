// The zero-copy buffers of `Communicator::allocate`. They lie in a shared file of their own,
// and every neighbour maps all of them, so a message can name a buffer by its offset.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "os/shared_file.hpp"
#include "transport/shm/local_heap.hpp"

namespace ringway::transport {

/// A buffer that a rank of this machine is about to allocate.
struct Demand {
  std::size_t bytes;
  std::span<const std::string> cgroups;  ///< These cgroups limit that rank's memory.
};

/// Throws if this process's buffer of `bytes` and those of the `others` exceed the host's memory or
/// a cgroup's limit. Allocating them would not fail, but would end in the out-of-memory killer.
void require_memory(std::size_t bytes, std::span<const Demand> others);

/// The buffers of one `allocate`, for all the ranks of a host, side by side in the shared file.
class Allocation {
 public:
  /// The allocation as a whole is in the highest state that any rank's buffer is in.
  enum class State : std::uint8_t {
    released,
    /// The buffer is released, but a forked child may still write to its place in the file.
    inherited,
    in_use,
  };

  Allocation(std::shared_ptr<const os::FileDescriptor> file, std::size_t offset,
             std::span<const std::size_t> sizes, int local_rank);

  /// Returns this rank's buffer.
  [[nodiscard]] std::span<std::byte> own() const { return own_; }
  /// Gives this rank's buffer back to the system, and may be called from any thread. The mapping
  /// stays, because the neighbours may still use their buffers in calls.
  void release();
  [[nodiscard]] State state() const { return state_; }

 private:
  friend class SharedHeap;
  [[nodiscard]] std::size_t offset_of(const std::byte* address) const {
    return mapping_.offset() + (address - mapping_.data());
  }

  std::shared_ptr<const os::FileDescriptor> file_;
  os::Mapping mapping_;
  std::span<std::byte> own_;
  std::atomic<State> state_ = State::in_use;
  std::atomic<bool> withdrawn_ = false;
  os::ProcessMark process_;
};

/// Translates between addresses and offsets in the shared file, which mean the same to every rank
/// of the host as long as they all make the same calls. A new allocation takes the first gap that
/// it fits into.
class SharedHeap {
 public:
  /// The functions that look a buffer up also find those of `local`, if there is one.
  explicit SharedHeap(os::FileDescriptor file, std::shared_ptr<LocalHeap> local = nullptr)
      : file_(std::make_shared<const os::FileDescriptor>(std::move(file))),
        local_(std::move(local)) {}

  /// `sizes` has each local rank's buffer size. `require_memory` must have accepted them.
  std::shared_ptr<Allocation> allocate(std::span<const std::size_t> sizes, int local_rank);
  /// Lets go of an allocation that no rank uses any more. `state` is that of the whole allocation.
  void forget(const Allocation& allocation, Allocation::State state);

  /// Returns false only if this rank has no buffer that `find` could find.
  [[nodiscard]] bool is_used() const {
    return !by_address_.empty() || (local_ && local_->is_used());
  }
  /// Finds nothing unless all the bytes are in one of this rank's buffers.
  [[nodiscard]] SharedPart find(std::span<const std::byte> bytes) const;
  /// `offset` must lie in a buffer of this rank or of a neighbour.
  [[nodiscard]] std::byte* address_of(std::size_t offset, LocalHeap::Views& known) const;

  /// If the bytes are shared, makes their pages private, contents unchanged. Peers keep the old
  /// pages, so even one that is frozen in mid-step can neither disturb them nor be misled.
  void withdraw(std::span<const std::byte> bytes);

 private:
  [[nodiscard]] std::size_t find_gap(std::size_t size) const;
  [[nodiscard]] Allocation* owner_of(std::span<const std::byte> bytes) const;

  std::shared_ptr<const os::FileDescriptor> file_;
  std::shared_ptr<LocalHeap> local_;
  std::map<std::size_t, std::size_t> taken_;  // These ranges of the file are an offset and a size.
  std::map<std::size_t, std::shared_ptr<Allocation>, std::greater<>> by_offset_;
  std::map<const std::byte*, Allocation*, std::greater<>> by_address_;
};

}  // namespace ringway::transport
