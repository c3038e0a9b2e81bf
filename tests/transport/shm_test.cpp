// Tests the shared-memory protocol without an executor. No call blocks, so one thread plays all the
// ranks of a host, in whichever order a test needs.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "schedule/pipeline.hpp"
#include "transport/shm/shm_step.hpp"
#include "transport/shm/small_messages.hpp"

namespace ringway::transport {
namespace {

using Payload = std::vector<std::byte>;
using PayloadKind = PayloadDescriptor::Kind;
constexpr std::size_t kMessageBytes = 64 * kKiB;

Payload payload_of(std::size_t bytes, std::size_t seed) {
  Payload payload(bytes);
  for (std::size_t at = 0; at < bytes; ++at) payload[at] = static_cast<std::byte>(seed + (at * 7));
  return payload;
}

os::FileDescriptor copy_of(const os::FileDescriptor& file) {
  return os::FileDescriptor([&] { return dup(file.get()); });
}

std::size_t length_of(const os::FileDescriptor& file) { return lseek(file.get(), 0, SEEK_END); }

/// One rank of a host, with steps that only send or only receive.
struct ShmRank {
  ShmRank(const os::FileDescriptor& links_file, const os::FileDescriptor& heap_file, int ranks,
          int rank)
      : file(copy_of(links_file)),
        links(file, ranks, rank, kMessageBytes),
        heap(copy_of(heap_file)) {}

  /// Returns the receiver that has no room, if there is one.
  std::optional<int> send(const std::vector<int>& receivers, std::span<const std::byte> payload,
                          bool may_put = false) {
    const ShmPeers peers{.senders = {}, .receivers = receivers, .may_put = may_put};
    ShmStep<false> step(transport, call, peers, payload.size(), 1);
    if (!step.reserve(heap.find(payload).offset)) return call.awaited_neighbour;
    const std::byte* const result = step.write([&] {
      std::array<kernels::Arguments::Target, 8> array{};
      kernels::TargetList targets(array.data(), payload.data());
      step.add_targets(targets, {}, 0, 0, false);
      for (const auto& target : targets.span()) std::ranges::copy(payload, target.data);
      return payload.data();
    });
    step.commit(result, {.count = payload.size()});
    return std::nullopt;
  }

  std::optional<Payload> receive(int sender, std::size_t bytes, std::byte* output = nullptr) {
    const ShmPeers peers{.senders = {{sender, 1}}, .receivers = {}};
    ShmStep<false> step(transport, call, peers, bytes, 1);
    const call::Signature* const signature = step.poll();
    if (signature == nullptr) return std::nullopt;
    EXPECT_EQ(signature->count, bytes);
    const std::byte* const data = step.acquire(output, 0);
    Payload payload(data, data + bytes);
    EXPECT_TRUE(step.reserve(kNotShared));
    step.commit(nullptr, {});
    return payload;
  }

  const PayloadDescriptor& arrived_from(int sender) {
    EXPECT_TRUE(links.link(sender).has_message(0));
    return links.link(sender).message().descriptor;
  }

  os::FileDescriptor file;
  HostLinks links;
  SharedHeap heap;
  ShmTransport transport{.links = links,
                         .heap = heap,
                         .oversubscribed = false,
                         .direct = {links, 0, DirectReads::never}};
  ShmCall call;
};

std::deque<ShmRank> make_host(int ranks) {
  const std::array files{os::create_shared_file(), os::create_shared_file()};
  std::deque<ShmRank> host;
  for (int rank = 0; rank < ranks; ++rank) host.emplace_back(files[0], files[1], ranks, rank);
  return host;
}

/// Gives both ranks of a host a zero-copy buffer, and returns the two buffers.
std::array<std::span<std::byte>, 2> allocate_buffers(std::deque<ShmRank>& host, std::size_t bytes) {
  const std::array sizes{bytes, bytes};
  return {host[0].heap.allocate(sizes, 0)->own(), host[1].heap.allocate(sizes, 1)->own()};
}

TEST(ShmProtocol, CarriesEverySizeAroundTheLimitsOfCellsAndSlots) {
  auto host = make_host(2);
  std::vector<std::size_t> sizes{(4 * kKiB) - 1, 4 * kKiB, (4 * kKiB) + 1, kMessageBytes};
  for (std::size_t bytes = 0; bytes <= kInlineBytes + 2; ++bytes) sizes.push_back(bytes);
  for (const std::size_t bytes : sizes) {
    EXPECT_EQ(host[1].receive(0, bytes), std::nullopt);
    ASSERT_EQ(host[0].send({1}, payload_of(bytes, bytes)), std::nullopt);
    EXPECT_EQ(host[1].receive(0, bytes), payload_of(bytes, bytes)) << bytes << " bytes";
  }
}

TEST(ShmProtocol, StopsASenderThatIsFarAheadAndLosesNothing) {
  for (const std::size_t bytes : {std::size_t{8}, kKiB, kMessageBytes}) {
    auto host = make_host(3);
    std::size_t sent = 0;
    while (sent < 10'000 && !host[0].send({1}, payload_of(bytes, sent))) ++sent;
    EXPECT_GE(sent, schedule::kLinkDepth);
    EXPECT_EQ(host[0].send({2, 1}, payload_of(bytes, 0)), 1);
    EXPECT_EQ(host[2].receive(0, bytes), std::nullopt) << "A refused step must send nothing.";

    for (int message = 0; message < schedule::kLinkDepth; ++message) {
      EXPECT_EQ(host[0].send({2}, payload_of(bytes, 0)), std::nullopt)
          << "A slow reader must not hold up another.";
    }
    for (std::size_t message = 0; message < sent; ++message) {
      ASSERT_EQ(host[1].receive(0, bytes), payload_of(bytes, message));
    }
    EXPECT_EQ(host[0].send({1}, payload_of(bytes, 0)), std::nullopt);
  }
}

TEST(ShmProtocol, PreparesAnAnswerOnlyInAFreeCell) {
  auto host = make_host(2);
  ASSERT_EQ(host[1].send({0}, payload_of(8, 0)), std::nullopt);
  for (int sent = 0; sent < 10'000 && !host[0].send({1}, payload_of(8, 0));) ++sent;
  const ShmPeers peers{.senders = {{1, 1}}, .receivers = {}};
  const auto accept = [](const call::Signature&) { return true; };
  ASSERT_TRUE(receive_small(host[0].transport, peers, 8, accept, [](const std::byte*) {}));
  EXPECT_EQ(host[1].links.link(0).message().consumed, 0);
}

TEST(ShmProtocol, TransfersASlotToASingleReaderWhoseReplyUsesIt) {
  auto host = make_host(2);
  host[0].send({1}, payload_of(kKiB, 1));
  const PayloadDescriptor request = host[1].arrived_from(0);
  EXPECT_EQ(request.kind, PayloadKind::transferred_slot);
  host[1].receive(0, kKiB);
  host[1].send({0}, payload_of(kKiB, 2));
  EXPECT_EQ(host[0].arrived_from(1).slot, request.slot);
}

TEST(ShmProtocol, KeepsASharedSlotUntilItsLastReaderIsDone) {
  auto host = make_host(3);
  host[0].send({1, 2}, payload_of(kKiB, 1));
  EXPECT_EQ(host[1].arrived_from(0).kind, PayloadKind::shared_slot);
  EXPECT_EQ(host[1].arrived_from(0).slot, host[2].arrived_from(0).slot);
  EXPECT_EQ(host[1].receive(0, kKiB), payload_of(kKiB, 1));
  for (int message = 0; message < 1000; ++message) {
    ASSERT_EQ(host[0].send({1}, payload_of(kKiB, 2)), std::nullopt);
    host[1].receive(0, kKiB);
  }
  EXPECT_EQ(host[2].receive(0, kKiB), payload_of(kKiB, 1));
}

TEST(ShmProtocol, LetsAReceiverReadAZeroCopyBufferAndSaysWhenItIsDone) {
  auto host = make_host(2);
  const std::span<std::byte> input = allocate_buffers(host, kMinZeroCopyBytes)[0];
  std::ranges::copy(payload_of(input.size(), 3), input.begin());
  const std::vector receivers{1};
  host[0].transport.begin(host[0].call, input, {}, false, receivers);
  host[0].send(receivers, input);
  EXPECT_EQ(host[1].arrived_from(0).kind, PayloadKind::senders_buffer);
  EXPECT_EQ(host[0].transport.pending_reader(host[0].call, receivers), 1);
  EXPECT_EQ(host[1].receive(0, input.size()), payload_of(input.size(), 3));
  EXPECT_EQ(host[0].transport.pending_reader(host[0].call, receivers), std::nullopt);
}

TEST(ShmProtocol, UsuallyNamesTheNextSlotOfAOneWayStream) {
  constexpr int kMessages = 1000;
  auto host = make_host(2);
  int foreseen = 0;
  for (int message = 0; message < kMessages; ++message) {
    ASSERT_EQ(host[0].send({1}, payload_of(kKiB, message)), std::nullopt);
    foreseen += host[1].links.link(0).take_likely_slot() == host[1].arrived_from(0).slot ? 1 : 0;
    ASSERT_EQ(host[1].receive(0, kKiB), payload_of(kKiB, message));
  }
  EXPECT_GT(foreseen, kMessages * 0.9);
}

TEST(ShmProtocol, ShowsEachReceiverThePortionsThatAreWritten) {
  auto host = make_host(3);
  const ShmPeers to_both{.senders = {}, .receivers = {1, 2}};
  const ShmPeers from_root{.senders = {{0, 1}}, .receivers = {}};
  ShmStep<false> sending(host[0].transport, host[0].call, to_both, kMessageBytes, 1);
  ASSERT_TRUE(sending.reserve(kNotShared));
  for (std::size_t end = 16 * kKiB; end <= kMessageBytes; end += 16 * kKiB) {
    sending.commit_portion(end - (16 * kKiB), end, {});
    for (const int rank : to_both.receivers) {
      ShmStep<false> step(host[rank].transport, host[rank].call, from_root, kMessageBytes, 1);
      ASSERT_NE(step.poll(), nullptr);
      step.acquire(nullptr, 0);
      EXPECT_EQ(step.is_incomplete(), end < kMessageBytes);
      EXPECT_EQ(step.await_elements(kMessageBytes), end);
    }
  }
}

TEST(ShmProtocol, PutsOnlyIntoAnOutputThatThisCallHasAnnounced) {
  auto host = make_host(2);
  const std::span<std::byte> output = allocate_buffers(host, kMinZeroCopyBytes)[1];
  const auto put = [&](std::size_t seed) {
    host[0].send({1}, payload_of(output.size(), seed), /*may_put=*/true);
    const PayloadKind kind = host[1].arrived_from(0).kind;
    EXPECT_EQ(host[1].receive(0, output.size(), output.data()), payload_of(output.size(), seed));
    return kind;
  };
  host[1].transport.begin(host[1].call, {}, output, /*accepts_puts=*/true, std::array{0});
  EXPECT_NE(put(1), PayloadKind::put);

  host[1].send({0}, payload_of(kKiB, 0));
  host[0].receive(1, kKiB);
  EXPECT_EQ(put(2), PayloadKind::put);

  host[0].transport.begin(host[0].call, {}, {}, false, std::array{1});
  EXPECT_NE(put(3), PayloadKind::put);
  EXPECT_TRUE(std::ranges::equal(output, payload_of(output.size(), 2)));
}

TEST(ShmProtocol, ALatePutDoesNotReachTheBufferOfAFailedCall) {
  auto host = make_host(2);
  const std::span<std::byte> output = allocate_buffers(host, kMinZeroCopyBytes)[1];
  std::ranges::copy(payload_of(output.size(), 1), output.begin());
  host[1].transport.begin(host[1].call, {}, output, /*accepts_puts=*/true, std::array{0});
  host[1].send({0}, payload_of(kKiB, 0));
  host[0].receive(1, kKiB);

  host[1].transport.abandon({}, output);
  host[0].send({1}, payload_of(output.size(), 2), /*may_put=*/true);
  EXPECT_EQ(host[1].arrived_from(0).kind, PayloadKind::put);
  EXPECT_TRUE(std::ranges::equal(output, payload_of(output.size(), 1)));
}

TEST(ShmProtocol, KeepsEveryQueueInOrderUnderRandomTraffic) {
  constexpr int kRanks = 4;
  constexpr std::array kSizes{std::size_t{16}, std::size_t{200}, 5 * kKiB};
  auto host = make_host(kRanks);
  std::array<std::array<std::deque<Payload>, kRanks>, kRanks> in_flight;
  std::mt19937 random(14);
  for (std::size_t turn = 0; turn < 20'000; ++turn) {
    const int rank = static_cast<int>(random() % kRanks);
    std::vector<int> peers;
    for (int peer = 0; peer < kRanks; ++peer) {
      if (peer != rank && random() % 2 == 0) peers.push_back(peer);
    }
    if (random() % 2 == 0) {
      const Payload payload = payload_of(kSizes[random() % kSizes.size()], turn);
      if (host[rank].send(peers, payload)) continue;
      for (const int peer : peers) in_flight[rank][peer].push_back(payload);
      continue;
    }
    for (const int peer : peers) {
      std::deque<Payload>& queue = in_flight[peer][rank];
      if (queue.empty()) continue;
      ASSERT_EQ(host[rank].receive(peer, queue.front().size()), queue.front()) << "turn " << turn;
      queue.pop_front();
    }
  }
}

TEST(ShmProtocol, GrowsTheFileOnlyWhenARankFillsAllItsLinks) {
  constexpr int kRanks = 100;
  auto host = make_host(kRanks);
  const std::size_t at_start = length_of(host[0].file);
  EXPECT_LT(at_start, kRanks * 32 * kMessageBytes);
  for (const std::size_t bytes : {kKiB, 5 * kKiB}) {
    const auto payload = [&](int peer, int message) {
      return payload_of(bytes, (7 * peer) + message);
    };
    for (int peer = 0; peer < kRanks - 1; ++peer) {
      for (int message = 0; message < schedule::kLinkDepth; ++message)
        ASSERT_EQ(host.back().send({peer}, payload(peer, message)), std::nullopt);
    }
    for (int peer = 0; peer < kRanks - 1; ++peer) {
      for (int message = 0; message < schedule::kLinkDepth; ++message)
        ASSERT_EQ(host[peer].receive(kRanks - 1, bytes), payload(peer, message));
    }
  }
  EXPECT_GT(length_of(host[0].file), at_start);
}

TEST(ShmProtocol, SendsCellsOnlyInPagesThatTheSenderHasClaimed) {
  auto host = make_host(5);
  const auto blocks = [&] {
    struct stat status{};
    fstat(host[0].file.get(), &status);
    return status.st_blocks;
  };
  host[3].links.claim_queues();
  EXPECT_TRUE(host[0].links.has_claimed(3));
  EXPECT_FALSE(host[0].links.has_claimed(2));
  const auto claimed = blocks();
  for (int message = 0; message < 300; ++message) {
    host[3].send({0, 1, 2, 4}, payload_of(8, message));
    for (const int rank : {0, 1, 2, 4}) ASSERT_EQ(host[rank].receive(3, 8), payload_of(8, message));
  }
  EXPECT_EQ(blocks(), claimed);
}

TEST(SlotPool, GivesEachRankItsOwnPagesAndNeverTransfersItsReserve) {
  for (const std::size_t ranks : {3, 32, 70}) {
    const SlotPool::Geometry geometry{.shared_per_link = 4, .ranks = ranks};
    const SlotArea::Kinds kinds{{{128, geometry.per_rank()}, {8 * kKiB, geometry.per_rank()}}};
    const os::FileDescriptor file = os::create_shared_file();
    const SlotArea area(file, 0, ranks, kinds);
    std::map<Slot, std::pair<std::size_t, std::size_t>> seen;  // A slot has an end and a rank.
    for (std::size_t index = 0; index < 2 * ranks; ++index) {
      SlotPool pool(area, index % 2, geometry, index / 2);
      std::size_t transferred = 0;
      for (std::size_t taken = 0; taken < geometry.per_rank(); ++taken) {
        const Slot slot = pool.take();
        seen[slot] = {slot + kinds[index % 2].bytes, index / 2};
        if (pool.try_transfer()) ++transferred;
      }
      EXPECT_EQ(geometry.per_rank() - transferred, (ranks - 1) * geometry.shared_per_link);
    }
    ASSERT_EQ(seen.size(), 2 * ranks * geometry.per_rank());
    for (auto next = std::next(seen.begin()); next != seen.end(); ++next) {
      const auto [end, rank] = std::prev(next)->second;
      ASSERT_LE(rank == next->second.second ? end : round_up(end, os::page_size()), next->first);
    }
  }
}

}  // namespace
}  // namespace ringway::transport
