#include "transport/shm/host_links.hpp"

#include <algorithm>
#include <bit>

#include "schedule/schedule.hpp"

namespace ringway::transport {

/// Doorbells, lanes, small slots and large slots, in that order.
struct HostLinks::Layout {
  std::size_t ranks;
  std::size_t message_bytes;

  // Deep lanes let a rank that only sends run ahead, but there is one for each pair.
  std::size_t depth =
      std::clamp<std::size_t>(std::bit_floor(1024 / ranks), 2 * schedule::kLinkDepth, 256);
  SlotPool::Plan small{kSmallSlot, std::clamp<std::size_t>(128 / ranks, schedule::kLinkDepth, 32),
                       ranks};
  SlotPool::Plan large{round_up(message_bytes, kLinePair), schedule::kLinkDepth, ranks};

  std::size_t lane_bytes = sizeof(Receipt) + (depth * sizeof(Cell));
  std::size_t lanes_at = ranks * sizeof(Doorbell);
  std::size_t small_at = lanes_at + (ranks * ranks * lane_bytes);
  std::size_t large_at = small_at + (small.slots() * small.stride());
  std::size_t end = large_at + (large.slots() * large.stride());
};

HostLinks::HostLinks(const os::FileDescriptor& file, int ranks, int me, std::size_t message_bytes)
    : HostLinks(file, Layout{static_cast<std::size_t>(ranks), message_bytes}, me) {}

HostLinks::HostLinks(const os::FileDescriptor& file, const Layout& layout, std::size_t me)
    : mapping_(file, 0, round_up(layout.end, os::kHugePage)),
      doorbell_(reinterpret_cast<Doorbell*>(mapping_.data()) + me),
      small_(mapping_.data() + layout.small_at, layout.small, me),
      large_(mapping_.data() + layout.large_at, layout.large, me) {
  const auto lane = [&](std::size_t from, std::size_t to) {
    std::byte* const start =
        mapping_.data() + layout.lanes_at + (((from * layout.ranks) + to) * layout.lane_bytes);
    return Lane{reinterpret_cast<Receipt*>(start),
                reinterpret_cast<Cell*>(start + sizeof(Receipt))};
  };
  links_.reserve(layout.ranks);
  for (std::size_t peer = 0; peer < layout.ranks; ++peer) {
    links_.emplace_back(lane(peer, me), lane(me, peer), layout.depth, doorbell_ - me + peer);
  }
}

}  // namespace ringway::transport
