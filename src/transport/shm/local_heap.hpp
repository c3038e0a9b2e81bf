// The zero-copy buffers that a rank gets without its neighbours: from `allocate_local`, or by
// registering memory of its own.
//
// They lie in one more shared file of the host. A rank claims a *region* of that file by adding to
// a counter at the file's start. The region is then its own for good, and it reuses the space by
// itself. A neighbour maps the regions when a message first names one.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>

#include "os/shared_file.hpp"

namespace ringway::transport {

/// This stands in place of an offset for memory that is not in a shared file.
inline constexpr std::size_t kNotShared = ~std::size_t{0};

/// Says which part of a caller's buffer its neighbours can reach.
struct SharedPart {
  std::size_t offset = kNotShared;  ///< Byte `i` of the buffer is at `offset + i`, if it is shared.
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] bool exists() const { return offset != kNotShared; }
  /// Returns the offset of these bytes of the buffer, or `kNotShared` unless all are shared.
  [[nodiscard]] std::size_t offset_of(std::size_t first, std::size_t bytes) const {
    return exists() && begin <= first && first + bytes <= end ? offset + first : kNotShared;
  }
};

/// Any thread may allocate, register and release while another runs a call.
class LocalHeap : public std::enable_shared_from_this<LocalHeap> {
 public:
  /// An offset with this bit is in this heap's file, and not in that of the `SharedHeap`.
  static constexpr std::size_t kTag = std::size_t{1} << 62U;

  /// Its destructor frees an allocated buffer, or makes a registered one private again.
  class Block {
   public:
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

   private:
    friend class LocalHeap;
    explicit Block(std::shared_ptr<LocalHeap> heap) : heap_(std::move(heap)) {}

    std::shared_ptr<LocalHeap> heap_;
    std::span<std::byte> bytes_;
    /// These pages are mapped from `offset_` in the file. A registered buffer's partial pages at
    /// both ends are left out, because they hold other objects too.
    std::span<std::byte> pages_;
    std::size_t offset_ = 0;
    std::size_t place_ = 0;  // The block took this range from the free list.
    std::size_t place_bytes_ = 0;
    std::optional<os::Mapping> mapping_;  // A registered buffer has none.
    bool is_withdrawn_ = false;
    os::ProcessMark process_;
  };

  explicit LocalHeap(os::FileDescriptor file) : file_(std::move(file)) {}

  std::unique_ptr<Block> allocate(std::size_t bytes);
  /// Keeps the address and the contents. Throws unless the memory is private and writable.
  std::unique_ptr<Block> adopt(std::span<std::byte> bytes);

  [[nodiscard]] SharedPart find(std::span<const std::byte> bytes) const;
  /// Returns whether the rank has ever had a buffer here.
  [[nodiscard]] bool is_used() const { return is_used_.load(std::memory_order_acquire); }
  /// Does for a block what `SharedHeap::withdraw` does.
  void withdraw(std::span<const std::byte> bytes);
  /// These are the mappings that one thread knows of, and so can use with no lock. The key is the
  /// end of the mapped range.
  using Views = std::map<std::size_t, const os::Mapping*>;
  /// `offset` must have come from a neighbour's `find`.
  [[nodiscard]] std::byte* address_of(std::size_t offset, Views& known);

 private:
  std::unique_ptr<Block> new_block(std::size_t bytes);
  void publish(Block& block, std::span<std::byte> pages);
  std::atomic<std::size_t>& claimed_bytes();
  void add_free(std::size_t offset, std::size_t size);
  [[nodiscard]] Block* owner_of(std::span<const std::byte> bytes) const;

  os::FileDescriptor file_;
  std::atomic<bool> is_used_ = false;  // Until it is set, a call needs no lock.
  mutable std::mutex mutex_;
  std::optional<os::Mapping> counter_;
  std::map<std::size_t, std::size_t> free_;  // These ranges of the file are an offset and a size.
  std::set<std::size_t> region_starts_;
  std::map<const std::byte*, Block*> by_end_;  // The key is the end of a block's pages.
  std::map<std::size_t, os::Mapping> views_;   // The key is the end of the mapped range.
};

}  // namespace ringway::transport
