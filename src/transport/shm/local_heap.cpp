#include "transport/shm/local_heap.hpp"

#include <algorithm>
#include <bit>

#include "base/errors.hpp"
#include "os/limits.hpp"
#include "transport/shm/shared_heap.hpp"

namespace ringway::transport {
namespace {

/// The counter has the file's first huge page to itself, so that all regions are aligned.
constexpr std::size_t kFirstRegion = os::kHugePage;

std::size_t number_of(const std::byte* address) { return reinterpret_cast<std::size_t>(address); }

}  // namespace

LocalHeap::Block::~Block() {
  // A child has neither the file nor, perhaps, a usable mutex.
  const bool is_child = process_.forked_since();
  if (!is_child && !pages_.empty()) {
    const std::scoped_lock lock(heap_->mutex_);
    heap_->by_end_.erase(pages_.data() + pages_.size());
  }
  const bool is_private = mapping_ || pages_.empty() || os::make_private(pages_);
  // A peer that has not heard of a failure may still use withdrawn pages, and a child any pages.
  if (is_child || !is_private || is_withdrawn_ || place_bytes_ == 0) return;
  if (process_.made_child_since() && !mapping_) return;
  os::free_pages(heap_->file_, place_, place_bytes_);
  if (process_.made_child_since()) return;
  const std::scoped_lock lock(heap_->mutex_);
  heap_->add_free(place_, place_bytes_);
}

std::atomic<std::size_t>& LocalHeap::claimed_bytes() {
  if (!counter_) counter_.emplace(file_, 0, os::page_size());
  return *reinterpret_cast<std::atomic<std::size_t>*>(counter_->data());
}

void LocalHeap::add_free(std::size_t offset, std::size_t size) {
  const auto range = free_.emplace(offset, size).first;
  // A neighbour may map two regions apart, so no free range reaches across a region's start.
  const auto join_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == free_.end() || first->first + first->second != next->first ||
        region_starts_.contains(next->first))
      return;
    first->second += next->second;
    free_.erase(next);
  };
  join_next(range);
  if (range != free_.begin()) join_next(std::prev(range));
}

/// A block that can use huge pages gets one more, within which it may be aligned.
std::unique_ptr<LocalHeap::Block> LocalHeap::new_block(std::size_t bytes) {
  // Reading the limits takes longer than allocating a small buffer.
  if (bytes >= kMiB) require_memory(bytes, {});
  std::unique_ptr<Block> block(new Block(shared_from_this()));
  const std::size_t size =
      round_up(bytes, os::page_size()) + (bytes >= os::kHugePage ? os::kHugePage : 0);
  const std::scoped_lock lock(mutex_);
  auto range = std::ranges::find_if(free_, [&](const auto& some) { return some.second >= size; });
  if (range == free_.end()) {
    // With sizes that are powers of two, buffers of ever new sizes do not make the file grow.
    const std::size_t region = std::max(os::kHugePage, std::bit_ceil(size));
    os::require_file_size(kFirstRegion + claimed_bytes() + region);
    const std::size_t start = kFirstRegion + claimed_bytes().fetch_add(region);
    region_starts_.insert(start);
    range = free_.emplace(start, region).first;
  }
  const auto [start, length] = *range;
  free_.erase(range);
  if (length > size) free_.emplace(start + size, length - size);
  block->offset_ = block->place_ = start;
  block->place_bytes_ = size;
  return block;
}

void LocalHeap::publish(Block& block, std::span<std::byte> pages) {
  block.pages_ = pages;
  const std::scoped_lock lock(mutex_);
  by_end_[pages.data() + pages.size()] = &block;
  is_used_ = true;
}

std::unique_ptr<LocalHeap::Block> LocalHeap::allocate(std::size_t bytes) {
  std::unique_ptr<Block> block = new_block(std::max<std::size_t>(bytes, 1));
  const std::size_t size = round_up(std::max<std::size_t>(bytes, 1), os::page_size());
  if (size >= os::kHugePage && block->place_bytes_ > size)
    block->offset_ = round_up(block->place_, os::kHugePage);
  const std::span pages{block->mapping_.emplace(file_, block->offset_, size).data(), size};
  os::prefer_huge_pages(pages);
  os::allocate_pages(file_, block->offset_, size);
  block->bytes_ = pages.first(bytes);
  publish(*block, pages);
  return block;
}

std::unique_ptr<LocalHeap::Block> LocalHeap::adopt(std::span<std::byte> bytes) {
  const std::size_t page = os::page_size();
  const std::size_t head =
      std::min(bytes.size(), round_up(number_of(bytes.data()), page) - number_of(bytes.data()));
  const std::span<std::byte> pages = bytes.subspan(head, (bytes.size() - head) / page * page);
  if (!pages.empty() && !os::is_private_memory(pages)) {
    throw_invalid(
        "only private, writable memory can be registered; this buffer is read-only, or is part of "
        "a file, of shared memory or of a zero-copy buffer");
  }
  std::unique_ptr<Block> block = pages.empty()
                                     ? std::unique_ptr<Block>(new Block(shared_from_this()))
                                     : new_block(pages.size());
  block->bytes_ = bytes;
  if (pages.empty()) return block;
  // A huge page needs the same alignment in the file as in memory.
  if (pages.size() >= os::kHugePage)
    block->offset_ += (number_of(pages.data()) - block->place_) % os::kHugePage;
  os::move_into_file(file_, block->offset_, pages);
  publish(*block, pages);
  return block;
}

/// The bytes may begin in the partial page before a block's pages, or end in that after them.
LocalHeap::Block* LocalHeap::owner_of(std::span<const std::byte> bytes) const {
  const auto found = by_end_.upper_bound(bytes.data());
  if (found == by_end_.end() || bytes.empty()) return nullptr;
  const std::span<const std::byte> whole = found->second->bytes_;
  const bool is_inside =
      number_of(bytes.data()) >= number_of(whole.data()) &&
      number_of(bytes.data()) + bytes.size() <= number_of(whole.data()) + whole.size();
  return is_inside ? found->second : nullptr;
}

SharedPart LocalHeap::find(std::span<const std::byte> bytes) const {
  if (!is_used()) return {};
  const std::scoped_lock lock(mutex_);
  const Block* const block = owner_of(bytes);
  if (block == nullptr) return {};
  const std::size_t start = number_of(bytes.data());
  const std::size_t pages = number_of(block->pages_.data());
  return {.offset = kTag + block->offset_ + start - pages,
          .begin = std::max(start, pages) - start,
          .end = std::min(bytes.size(), pages + block->pages_.size() - start)};
}

void LocalHeap::withdraw(std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  Block* const block = owner_of(bytes);
  if (block == nullptr) return;
  block->is_withdrawn_ = true;
  const std::size_t page = os::page_size();
  const std::size_t pages = number_of(block->pages_.data());
  const std::size_t first = (std::max(number_of(bytes.data()), pages) - pages) / page * page;
  const std::size_t end =
      std::min(block->pages_.size(),
               round_up(std::max(number_of(bytes.data()) + bytes.size(), pages) - pages, page));
  if (first < end)
    os::remap_private(file_, block->offset_ + first, block->pages_.subspan(first, end - first));
}

/// Each view ends where a region ends, so no buffer lies in two views.
std::byte* LocalHeap::address_of(std::size_t offset, Views& known) {
  offset -= kTag;
  auto view = known.upper_bound(offset);
  if (view == known.end()) {
    const std::scoped_lock lock(mutex_);
    const std::size_t start = views_.empty() ? kFirstRegion : views_.rbegin()->first;
    const std::size_t end = kFirstRegion + claimed_bytes();
    if (offset >= start) views_.try_emplace(end, file_, start, end - start, 1);
    for (auto next = views_.upper_bound(known.empty() ? 0 : known.rbegin()->first);
         next != views_.end(); ++next) {
      known.emplace(next->first, &next->second);
    }
    view = known.upper_bound(offset);
  }
  return view->second->data() + (offset - view->second->offset());
}

}  // namespace ringway::transport
