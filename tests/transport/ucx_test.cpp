// Tests that UCX neither changes the process nor ends it.
#include "transport/ucx/ucx.hpp"

#include <csignal>
#include <thread>

#include "base/units.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

TEST(Ucx, InstallsNoSignalHandler) {
  if (!tests_ucx()) GTEST_SKIP() << "needs RINGWAY_TEST_UCX";
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  const auto worker = transport::UcxWorker::open(std::chrono::seconds{20});
  EXPECT_EQ(handlers(), before);
}

/// UCX 1.13 aborts the process about once in 200 such jobs if receives stay posted at the end.
TEST(Ucx, ClosesWhileMessagesOfAFailedCallAreUnderWay) {
  if (!tests_ucx()) GTEST_SKIP() << "needs RINGWAY_TEST_UCX";
  for (int job = 0; job < 300; ++job) {
    const auto outcomes =
        outcomes_together({.ranks = 4, .fabric = Fabric::mixed}, [&](Communicator& world) {
          std::vector<int> data(kMiB);
          world.all_reduce(data);  // UCX 1.13 has another fault while it connects (docs/jobs.md).
          const std::jthread aborter([&] {
            std::this_thread::sleep_for(std::chrono::microseconds{job * 20});
            if (world.rank() == 2) world.abort();
          });
          for (int call = 0; call < 100'000; ++call) world.all_reduce(data);
        });
    ASSERT_THAT(outcomes, testing::Each(blames(ErrorCode::aborted, {2})));
  }
}

}  // namespace
}  // namespace ringway::test
