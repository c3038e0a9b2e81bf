// This header says how the double of NCCL moves bytes: through rings in an anonymous file that its
// ranks all map.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "gpu/nccl_api.hpp"

namespace ringway::test {

struct Aborted : std::exception {};

/// Every function blocks, until it is done or `aborted` is set.
class MockTransport {
 public:
  static gpu::nccl::UniqueId new_id() {
    const int file = memfd_create("nccl-double", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, sizeof(Rings)) != 0)
      throw_errno("create the mock transport's file");
    gpu::nccl::UniqueId id{};
    fmt::format_to(id.bytes.data(), "/proc/{}/fd/{}", getpid(), file);
    return id;
  }

  MockTransport(const gpu::nccl::UniqueId& id, int own_rank, int rank_count)
      : rank(own_rank), ranks(rank_count) {
    const int file = open(id.bytes.data(), O_RDWR | O_CLOEXEC);
    void* const address = mmap(nullptr, sizeof(Rings), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (address == MAP_FAILED) throw_errno("map the mock transport's file");
    close(file);
    rings_.reset(static_cast<Rings*>(address), [](Rings* all) { munmap(all, sizeof(Rings)); });
  }

  void send(ByteView bytes, int to) const {
    Ring& ring = rings_->at(rank).at(to);
    while (!bytes.empty()) {
      wait_until([&] { return ring.written - ring.read < kRing; });
      const std::size_t at = ring.written % kRing;
      const std::size_t count =
          std::min({bytes.size(), kRing - at, kRing - (ring.written - ring.read)});
      std::memcpy(&ring.bytes.at(at), bytes.data(), count);
      ring.written += count;
      bytes = bytes.subspan(count);
    }
  }

  void receive(std::span<std::byte> bytes, int from) const {
    Ring& ring = rings_->at(from).at(rank);
    while (!bytes.empty()) {
      wait_until([&] { return ring.written != ring.read; });
      const std::size_t at = ring.read % kRing;
      const std::size_t count = std::min({bytes.size(), kRing - at, ring.written - ring.read});
      std::memcpy(bytes.data(), &ring.bytes.at(at), count);
      ring.read += count;
      bytes = bytes.subspan(count);
    }
  }

  void broadcast(std::span<std::byte> bytes, int root) const {
    if (rank != root) return receive(bytes, root);
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer != root) send(bytes, peer);
    }
  }

  [[nodiscard]] Bytes all_gather(ByteView own) const {
    Bytes all(own.size() * ranks);
    std::ranges::copy(own, all.begin() + (rank * own.size()));
    for (int root = 0; root < ranks; ++root) {
      broadcast(std::span{all}.subspan(root * own.size(), own.size()), root);
    }
    return all;
  }

  void wait_until(const std::function<bool()>& is_so) const {
    while (!is_so()) {
      if (aborted) throw Aborted();
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }

  const int rank;
  const int ranks;
  std::atomic<bool> aborted = false;

 private:
  static constexpr std::size_t kRing = 256 * kKiB;
  struct Ring {
    std::atomic<std::size_t> written;
    std::atomic<std::size_t> read;
    std::array<std::byte, kRing> bytes;
  };
  using Rings = std::array<std::array<Ring, 16>, 16>;

  std::shared_ptr<Rings> rings_;
};

}  // namespace ringway::test
