// Tests jobs under the limits of cgroups and of `ulimit`. Each test runs in a child process. The
// cgroups are made-up files, in a mount namespace of that process.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "base/units.hpp"
#include "exec/layout.hpp"
#include "os/cgroup.hpp"
#include "os/memory.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;

/// The key is a path below /proc, and the value is the file's text.
using ProcFiles = std::map<std::string, std::string>;

bool hide_proc() {
  return (unshare(CLONE_NEWNS) == 0) &&
         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("none", "/proc", "tmpfs", 0, nullptr) == 0;
}

class Cgroups : public testing::Test {
 protected:
  void SetUp() override {
    if (tests_ucx()) GTEST_SKIP() << "UCX needs the real /proc";
    if (!Child([] { _exit(hide_proc() ? 0 : 1); }).succeeds())
      GTEST_SKIP() << "needs root, to make a mount namespace";
  }

  static void with_files(const ProcFiles& files, const std::function<void()>& body) {
    EXPECT_TRUE(Child([&] {
                  ASSERT_TRUE(hide_proc());
                  for (const auto& [name, text] : files) {
                    const std::filesystem::path path = "/proc/" + name;
                    create_directories(path.parent_path());
                    std::ofstream(path) << text;
                  }
                  body();
                }).succeeds());
  }

  /// This process is in the cgroup /job/step, of version 2.
  static ProcFiles version_2(ProcFiles files) {
    files["self/cgroup"] = "0::/job/step\n";
    files["self/mountinfo"] =
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "35 22 0:30 / /proc/v2 rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
    return files;
  }
};

TEST_F(Cgroups, OfVersion2AreReadWithTheirParents) {
  with_files(version_2({{"v2/job/cpu.max", "150000 100000\n"},
                        {"v2/job/step/cpu.max", "max 100000\n"},
                        {"v2/job/memory.max", "max\n"},
                        {"v2/job/step/memory.max", "9000\n"},
                        {"v2/job/step/memory.current", "5000\n"},
                        {"v2/job/step/memory.stat",
                         "anon 1\nfile 4000\nshmem 1000\ninactive_file 2000\nactive_file 1000\n"}}),
             [] {
               ASSERT_EQ(os::cpu_quotas().size(), 1);
               EXPECT_EQ(os::cpu_quotas()[0].cpus, 1.5);
               ASSERT_EQ(os::memory_limits().size(), 1);
               EXPECT_EQ(os::memory_limits()[0].bytes, 9000);
               EXPECT_EQ(os::memory_limits()[0].used, 2000);
               EXPECT_NE(os::memory_limits()[0].cgroup, os::cpu_quotas()[0].cgroup);
             });
}

TEST_F(Cgroups, OfVersion1AreReadInAContainerThatMountsOnlyItsOwn) {
  with_files({{"self/cgroup", "5:cpuset:/\n4:memory:/docker/a/b\n3:cpu,cpuacct:/docker/a\n0::/\n"},
              {"self/mountinfo",
               "30 22 0:25 / /proc/cpuset ro - cgroup cgroup rw,cpuset\n"
               "31 22 0:26 /docker/other /proc/other ro - cgroup cgroup rw,cpu,cpuacct\n"
               "32 22 0:26 /docker/a /proc/cpu ro master:1 - cgroup cgroup rw,cpu,cpuacct\n"
               "33 22 0:27 /docker/a /proc/memory ro - cgroup cgroup rw,memory\n"},
              {"cpu/cpu.cfs_quota_us", "50000\n"},
              {"cpu/cpu.cfs_period_us", "100000\n"},
              {"memory/b/memory.limit_in_bytes", "9223372036854771712\n"},
              {"memory/memory.limit_in_bytes", "9000\n"},
              {"memory/memory.usage_in_bytes", "5000\n"},
              {"memory/memory.stat", "inactive_file 7\ntotal_inactive_file 2000\n"}},
             [] {
               ASSERT_EQ(os::cpu_quotas().size(), 1);
               EXPECT_EQ(os::cpu_quotas()[0].cpus, 0.5);
               ASSERT_EQ(os::memory_limits().size(), 1);
               EXPECT_EQ(os::memory_limits()[0].used, 3000);
             });
}

/// A rank that spun or yielded through such short waits would never give up its core to sleep.
TEST_F(Cgroups, WithAQuotaMakeAWaitingRankSleep) {
  with_files(version_2({{"v2/job/cpu.max", "50000 100000\n"}}), [] {
    constexpr int kWaits = 200;
    const auto sleeps = [] {
      rusage usage{};
      getrusage(RUSAGE_THREAD, &usage);
      return usage.ru_nvcsw;
    };
    for (const Job& job : on_every_fabric({3})) {
      run(job, [&](Communicator& world) {
        const auto before = sleeps();
        for (int wait = 0; wait < kWaits; ++wait) {
          if (world.rank() == 0) std::this_thread::sleep_for(500us);
          world.barrier();
        }
        EXPECT_GT(sleeps() - before, kWaits / 4) << job;
      });
    }
  });
}

TEST_F(Cgroups, WithAMemoryLimitRefuseWhatAllTheirRanksTogetherCannotHave) {
  with_files(version_2({{"v2/job/memory.max", std::to_string(64 * kMiB)},
                        {"v2/job/memory.current", std::to_string(50 * kMiB)}}),
             [] {
               for (const Job& job : on_every_fabric({3})) {
                 run(job, [](Communicator& world) {
                   EXPECT_THAT(
                       error_of([&] { static_cast<void>(world.allocate(6 * kMiB)); }),
                       fails_with(ErrorCode::system,
                                  "need 18 MiB more than the 50 MiB in use, but the cgroup's "
                                  "memory limit (/proc/v2/job/memory.max) is 64 MiB"));
                   EXPECT_EQ(world.allocate(4 * kMiB).size(), 4 * kMiB);
                 });
               }
             });
}

TEST(Load, IsThrottledOnlyByAQuotaThatItsRanksCanUseUp) {
  const auto is_throttled = [](const std::vector<int>& cpus, double quota,
                               const std::vector<std::string>& cgroups) {
    std::vector<bootstrap::PeerInfo> peer_infos(cgroups.size());
    for (std::size_t rank = 0; rank < cgroups.size(); ++rank) {
      peer_infos[rank].cpus = os::CpuSet::of(cpus);
      peer_infos[rank].cpu_quotas = {{cgroups[rank], quota}};
    }
    return exec::Load::of(peer_infos, 0).throttled_here;
  };
  EXPECT_TRUE(is_throttled({0, 1, 2, 3}, 1.5, {"a", "a"}));
  EXPECT_TRUE(is_throttled({0, 1, 2, 3}, 0.5, {"a", "b"}));
  EXPECT_FALSE(is_throttled({0, 1, 2, 3}, 1.5, {"a", "b"}));
  EXPECT_FALSE(is_throttled({0, 1, 2, 3}, 2, {"a", "a"}));
  EXPECT_FALSE(is_throttled({0, 100}, 2, {"a", "a", "a"}));
}

std::size_t address_space() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * os::page_size();
}

template <class Resource>
void set_limit(Resource resource, std::size_t bytes) {
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

/// Runs `body` in a child process, whose limits it may lower.
void in_child(const std::function<void()>& body) { EXPECT_TRUE(Child(body).succeeds()); }

TEST(Limits, OnFileSizeAreNamedAtStartUp) {
  if (tests_ucx()) GTEST_SKIP() << "UCX writes its own files without a check";
  in_child([] {
    set_limit(RLIMIT_FSIZE, kMiB);
    EXPECT_THAT(outcomes_of({.ranks = 1}, [](Communicator&) {}),
                testing::Each(fails_with(
                    ErrorCode::system,
                    "needs a file of 2 MiB, but the limit on file size (ulimit -f) is 1 MiB")));
  });
}

TEST(Limits, OnFileSizeAndAddressSpaceAreNamedByAllocate) {
  in_child([] {
    run({.ranks = 1}, [](Communicator& world) {
      const auto allocate = [&] { static_cast<void>(world.allocate(512 * kMiB)); };
      set_limit(RLIMIT_AS, address_space() + (256 * kMiB));
      EXPECT_THAT(error_of(allocate),
                  fails_with(ErrorCode::system, "but the limit on address space (ulimit -v) is"));
      set_limit(RLIMIT_FSIZE, 64 * kMiB);
      EXPECT_THAT(
          error_of(allocate),
          fails_with(ErrorCode::system,
                     "needs a file of 512 MiB, but the limit on file size (ulimit -f) is 64 MiB"));
      EXPECT_EQ(world.allocate(kMiB).size(), kMiB);
    });
  });
}

TEST(FreedBuffers, ReturnTheirSpaceZeroedAndLeaveTheOthersAlone) {
  in_child([] {
    set_limit(RLIMIT_FSIZE, 64 * kMiB);
    run({.ranks = 3}, [](Communicator& world) {
      std::mt19937 random(world.rank());
      std::array<Buffer, 3> live;
      for (int turn = 0; turn < 90; ++turn) {
        // The ranks free their buffers in different orders.
        const int place = (turn + (turn / 6 % 2 * world.rank())) % 3;
        const std::span old = live[place].as<int>();
        if (!old.empty()) ASSERT_EQ(std::ranges::count(old, old[0]), old.size());
        if (!old.empty()) ASSERT_GT(old[0], 0);
        live[place] = {};
        live[place] =
            world.allocate((8 * kKiB) + (random() % (turn % 3 == 0 ? 2 * kMiB : 64 * kKiB)));
        const std::span data = live[place].as<int>();
        ASSERT_EQ(std::ranges::count(data, 0), data.size());
        std::ranges::fill(data, turn + 1);
        world.all_reduce(data.first(2000), Op::max);
      }
    });
  });
}

TEST(FreedBuffers, ThatAChildInheritedAreNotUsedAgain) {
  Communicator world = Communicator::connect(0, 1, "");
  Buffer inherited = world.allocate(8);
  std::array<int, 2> go{};
  ASSERT_EQ(pipe(go.data()), 0);
  Child child([&] {
    if (char byte = 0; read(go[0], &byte, 1) == 1) inherited.as<int>()[0] = 1;
  });
  inherited = {};
  const Buffer later = world.allocate(8);
  ASSERT_EQ(write(go[1], "", 1), 1);
  EXPECT_TRUE(child.succeeds());
  EXPECT_EQ(later.as<int>()[0], 0);
  for (const int end : go) close(end);
}

}  // namespace
}  // namespace ringway::test
