// Tests that loading the UCX module leaves the process unchanged.
#include "transport/ucx/ucx.hpp"

#include <csignal>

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

}  // namespace
}  // namespace ringway::test
