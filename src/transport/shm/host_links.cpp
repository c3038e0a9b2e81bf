#include "transport/shm/host_links.hpp"

#include <algorithm>
#include <bit>

#include "schedule/pipeline.hpp"

namespace ringway::transport {

/// The file holds the doorbells, the queues, the small slots and the large slots, in that order.
struct HostLinks::FileLayout {
  std::size_t ranks;
  std::size_t message_bytes;

  // Deep queues and many small slots let a rank that only sends run ahead. Their memory grows with
  // the square of the rank count, so each pair gets fewer as the count grows.
  std::size_t depth =
      std::clamp<std::size_t>(std::bit_floor(1024 / ranks), 2 * schedule::kLinkDepth, 256);
  SlotPool::Geometry small{kSmallSlot,
                           std::clamp<std::size_t>(128 / ranks, schedule::kLinkDepth, 32), ranks};
  SlotPool::Geometry large{round_up(message_bytes, kLinePair), schedule::kLinkDepth, ranks};

  std::size_t queue_bytes = sizeof(Credits) + (depth * sizeof(Cell));
  std::size_t queues_at = ranks * sizeof(Doorbell);
  std::size_t small_at = queues_at + (ranks * ranks * queue_bytes);
  std::size_t large_at = small_at + (small.slots() * small.stride());
  std::size_t end = large_at + (large.slots() * large.stride());
};

HostLinks::HostLinks(const os::FileDescriptor& file, int ranks, int local_rank,
                     std::size_t message_bytes)
    : HostLinks(file, FileLayout{static_cast<std::size_t>(ranks), message_bytes}, local_rank) {}

HostLinks::HostLinks(const os::FileDescriptor& file, const FileLayout& layout,
                     std::size_t local_rank)
    : mapping_(file, 0, round_up(layout.end, os::kHugePage)),
      doorbell_(reinterpret_cast<Doorbell*>(mapping_.data()) + local_rank),
      small_(mapping_.data() + layout.small_at, layout.small, local_rank),
      large_(mapping_.data() + layout.large_at, layout.large, local_rank) {
  const auto queue = [&](std::size_t from, std::size_t to) {
    std::byte* const start =
        mapping_.data() + layout.queues_at + (((from * layout.ranks) + to) * layout.queue_bytes);
    return CellQueue{reinterpret_cast<Credits*>(start),
                     reinterpret_cast<Cell*>(start + sizeof(Credits))};
  };
  links_.reserve(layout.ranks);
  for (std::size_t peer = 0; peer < layout.ranks; ++peer) {
    links_.emplace_back(queue(peer, local_rank), queue(local_rank, peer), layout.depth,
                        doorbell_ - local_rank + peer);
  }
}

}  // namespace ringway::transport
