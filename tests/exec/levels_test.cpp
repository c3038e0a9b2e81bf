// Tests the levels of a host on hwloc's synthetic machines, from their discovery to the messages
// that cross them.
#include "support/levels.hpp"

#include <gmock/gmock.h>

#include "schedule/hierarchy.hpp"
#include "schedule/verifier.hpp"

namespace ringway::test {
namespace {

using testing::ElementsAre;

constexpr const char* kCores256 = "package:2 numa:4 l3:4 core:8 pu:1";

std::shared_ptr<const schedule::Placement> placement_of(
    const std::vector<bootstrap::PeerInfo>& peer_infos) {
  return exec::Layout(peer_infos, 0, {}, {}).hosts;
}

/// Returns the most members of a group on each tier, from the lowest tier up.
std::vector<int> members_by_tier(const std::vector<bootstrap::PeerInfo>& peer_infos) {
  const schedule::Hierarchy hierarchy(*placement_of(peer_infos));
  std::vector<int> members;
  for (const schedule::Hierarchy::Tier& tier : hierarchy.tiers())
    members.push_back(tier.most_members);
  return members;
}

TEST(Levels, AreThoseThatHoldAllOfARanksCpus) {
  const SyntheticMachine machine(kCores256);
  EXPECT_THAT(os::find_parts(std::vector{201, 207}), ElementsAre(128, 192, 200));
  EXPECT_THAT(os::find_parts(std::vector{199, 200}), ElementsAre(128, 192, os::kNoPart));
  EXPECT_THAT(os::find_parts(std::vector{128, 200}), ElementsAre(128, os::kNoPart, os::kNoPart));
  EXPECT_EQ(os::find_parts(std::vector{127, 128}), os::kNoParts);
  EXPECT_EQ(os::find_parts(std::vector{300}), os::kNoParts);
}

TEST(Levels, IgnoreMemoryThatServesSeveralNumaNodes) {
  const SyntheticMachine machine("[numa] package:2 [numa] [numa] core:4 pu:1");
  EXPECT_THAT(os::find_parts(std::vector{5}), ElementsAre(4, 4, os::kNoPart));
}

TEST(Levels, BecomeTiers) {
  EXPECT_THAT(members_by_tier(ranks_on(kCores256, one_cpu_each(256))), ElementsAre(8, 4, 4, 2));
  EXPECT_THAT(members_by_tier(ranks_on(kCores256, one_cpu_each(20))), ElementsAre(8, 3));
  // One cache serves two NUMA nodes here.
  EXPECT_THAT(members_by_tier(ranks_on("package:2 l3:1 numa:2 core:12 pu:1", one_cpu_each(48))),
              ElementsAre(12, 2, 2));
  EXPECT_THAT(members_by_tier(ranks_on("package:2 numa:1 l3:1 core:64 pu:1", one_cpu_each(128))),
              ElementsAre(16, 4, 2));
}

TEST(Levels, AreLeftOutIfRanksAreFewUnevenlySpreadOrNotBound) {
  EXPECT_THAT(members_by_tier(ranks_on("package:2 core:4 pu:1", one_cpu_each(8))), ElementsAre(8));
  EXPECT_THAT(members_by_tier(ranks_on(kCores256, one_cpu_each(17))), ElementsAre(17));
  std::vector<std::vector<int>> cpus = one_cpu_each(24);
  cpus[5] = {0, 255};
  EXPECT_THAT(members_by_tier(ranks_on(kCores256, cpus)), ElementsAre(24));
}

TEST(Levels, GiveCorrectSchedulesOn256Cores) {
  const auto placement = placement_of(ranks_on(kCores256, one_cpu_each(256)));
  for (const Collective collective :
       {Collective::all_reduce, Collective::reduce_scatter, Collective::all_gather,
        Collective::broadcast, Collective::reduce}) {
    EXPECT_EQ(schedule::verify(
                  schedule::make_schedule(collective, {Algorithm::two_shot, true}, placement, 77))
                  .fault,
              "");
  }
}

TEST(Levels, LetTheDataOfAnAllReduceCrossBetweenTwoSocketsOnceEachWay) {
  constexpr std::size_t kBytes = 16 * kMiB;
  constexpr auto kSocket = static_cast<std::size_t>(os::Level::socket);
  for (const bool alternates : {false, true}) {
    std::vector<std::vector<int>> cpus(64);
    for (int rank = 0; rank < 64; ++rank)
      cpus[rank] = {alternates ? (rank / 2) + (rank % 2 * 32) : rank};
    const auto ranks = ranks_on("package:2 numa:2 l3:2 core:8 pu:1", cpus);
    const Crossings flat =
        count_crossings(ranks, Collective::all_reduce, kBytes, Algorithm::direct);
    const Crossings chosen =
        count_crossings(ranks, Collective::all_reduce, kBytes, Algorithm::automatic);
    EXPECT_EQ(flat.between_parts[kSocket].bytes, 64 * kBytes);
    EXPECT_EQ(chosen.between_parts[kSocket].bytes, 2 * kBytes);
    EXPECT_EQ(chosen.all.bytes, flat.all.bytes);
  }
}

TEST(SharedCpus, SendAnAllReduceThroughOneLeaderEach) {
  const auto traffic = [](int ranks, std::size_t bytes, std::size_t cpus_per_rank = 1) {
    std::vector<std::vector<int>> cpus(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      cpus[rank] = {rank % 2, 2};
      cpus[rank].resize(cpus_per_rank);
    }
    return count_crossings(ranks_on("package:1 core:3 pu:1", cpus), Collective::all_reduce, bytes,
                           Algorithm::automatic);
  };
  for (const int ranks : {4, 8, 100})
    EXPECT_EQ(traffic(ranks, 64 * kKiB).all.messages, (2 * (ranks - 2)) + 2);
  EXPECT_EQ(traffic(10, 8).algorithm, "two-level (one-shot)");
  EXPECT_EQ(traffic(4, 8).algorithm, "two-level (one-shot)");
  EXPECT_EQ(traffic(5, 8).algorithm, "direct (one-shot)");
  EXPECT_EQ(traffic(8, 8).algorithm, "direct (one-shot)");
  EXPECT_EQ(traffic(8, kMiB).algorithm, "ring");
  EXPECT_EQ(traffic(3, 64 * kKiB).algorithm, "direct (two-shot)");
  EXPECT_EQ(traffic(8, 64 * kKiB, /*cpus_per_rank=*/2).algorithm, "direct (two-shot)");
}

TEST(Levels, KeepTheMessagesOfABarrierLinearInTheRanks) {
  for (const int ranks : {33, 100, 256}) {
    const auto peer_infos = ranks_on("package:1 core:256 pu:1", one_cpu_each(ranks));
    EXPECT_LT(
        count_crossings(peer_infos, Collective::barrier, 0, Algorithm::automatic).all.messages,
        3 * ranks);
  }
}

}  // namespace
}  // namespace ringway::test
