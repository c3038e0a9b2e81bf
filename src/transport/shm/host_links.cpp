#include "transport/shm/host_links.hpp"

#include <algorithm>
#include <bit>

#include "schedule/pipeline.hpp"

namespace ringway::transport {

/// The file holds the doorbells, the queues and the slots, in that order.
struct HostLinks::FileLayout {
  std::size_t ranks;
  std::size_t message_bytes;

  // Deep queues and many small slots let a rank that only sends run ahead. Their memory grows with
  // the square of the rank count, so each pair gets fewer as the count grows.
  std::size_t depth =
      std::clamp<std::size_t>(std::bit_floor(1024 / ranks), 2 * schedule::kLinkDepth, 256);
  SlotPool::Geometry small{std::clamp<std::size_t>(128 / ranks, schedule::kLinkDepth, 32), ranks};
  SlotPool::Geometry large{schedule::kLinkDepth, ranks};
  SlotArea::Kinds kinds{{{kSmallSlotBytes, small.per_rank()},
                         {round_up(message_bytes, kLinePair), large.per_rank()}}};

  std::size_t queue_bytes = sizeof(Credits) + (depth * sizeof(Cell));
  // The queues that one rank writes have pages of their own.
  std::size_t row_bytes = round_up(ranks * queue_bytes, os::page_size());
  std::size_t queues_at = round_up(ranks * sizeof(Doorbell), os::page_size());
  std::size_t slots_at = queues_at + (ranks * row_bytes);
};

HostLinks::HostLinks(const os::FileDescriptor& file, int ranks, int local_rank,
                     std::size_t message_bytes)
    : HostLinks(file, FileLayout{static_cast<std::size_t>(ranks), message_bytes}, local_rank) {}

HostLinks::HostLinks(const os::FileDescriptor& file, const FileLayout& layout,
                     std::size_t local_rank)
    : file_(file),
      own_queues_at_(layout.queues_at + (local_rank * layout.row_bytes)),
      own_queues_bytes_(layout.row_bytes),
      slots_(file, layout.slots_at, layout.ranks, layout.kinds),
      doorbell_(reinterpret_cast<Doorbell*>(slots_.file_start()) + local_rank),
      small_(slots_, 0, layout.small, local_rank),
      large_(slots_, 1, layout.large, local_rank) {
  const auto queue = [&](std::size_t from, std::size_t to) {
    std::byte* const start = slots_.file_start() + layout.queues_at + (from * layout.row_bytes) +
                             (to * layout.queue_bytes);
    return CellQueue{reinterpret_cast<Credits*>(start),
                     reinterpret_cast<Cell*>(start + sizeof(Credits))};
  };
  links_.reserve(layout.ranks);
  for (std::size_t peer = 0; peer < layout.ranks; ++peer) {
    links_.emplace_back(queue(peer, local_rank), queue(local_rank, peer), layout.depth,
                        doorbell_ - local_rank + peer);
  }
}

void HostLinks::claim_queues() {
  os::allocate_pages(file_, own_queues_at_, own_queues_bytes_);
  doorbell_->set_claimed();
}

}  // namespace ringway::transport
