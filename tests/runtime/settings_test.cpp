#include "runtime/settings.hpp"

#include <cstdlib>
#include <map>

#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;
using Variables = std::map<std::string, std::string>;

/// Runs the check in a process that has these variables and no others.
void with_only(const Variables& variables, const std::function<void()>& check) {
  Child child([&] {
    // NOLINTBEGIN(concurrency-mt-unsafe)
    clearenv();
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
    check();
  });
  EXPECT_TRUE(child.succeeds()) << testing::PrintToString(variables);
}

TEST(Settings, ComeFromOptionsAndThenFromVariables) {
  with_only({{"RINGWAY_TIMEOUT", "2s"}, {"RINGWAY_TRANSPORT", "TCP"}, {"RINGWAY_HOST", "n1"}}, [] {
    const Settings settings = Settings::from({.host = "n2"});
    EXPECT_EQ(settings.timeout, 2s);
    EXPECT_EQ(settings.transport, Transport::tcp);
    EXPECT_EQ(settings.host, "n2");
  });
}

TEST(Settings, WithNoLauncherMakeAJobOfOne) {
  with_only({{"SLURM_PROCID", "0"}}, [] { EXPECT_EQ(Communicator::from_environment().size(), 1); });
}

TEST(Settings, ThatAreWrongAreNamed) {
  const std::vector<std::pair<Variables, std::string>> cases{
      {{{"RINGWAY_TIMEOUT", "soon"}}, "RINGWAY_TIMEOUT 'soon'"},
      {{{"RINGWAY_TRANSPORT", "udp"}}, "RINGWAY_TRANSPORT 'udp'"},
      {{{"RINGWAY_CHUNK_SIZE", "1"}}, "chunk size"},
      {{{"RINGWAY_REPRODUCIBLE", "1"}, {"RINGWAY_ALGORITHM", "ring"}}, "reproducible mode"},
      {{{"RINGWAY_RANK", "0"}}, "RINGWAY_SIZE is not"},
      {{{"RINGWAY_RANK", "0"}, {"RINGWAY_SIZE", "2"}}, "RINGWAY_ADDRESS"},
      {{{"RINGWAY_RANK", "1"}, {"RINGWAY_SIZE", "1"}}, "RINGWAY_RANK '1'"},
      {{{"RINGWAY_RANK", "0"}, {"RINGWAY_SIZE", "2"}, {"RINGWAY_ADDRESS", "localhost"}}, "port"}};
  for (const auto& wrong : cases) {
    with_only(wrong.first, [&] {
      EXPECT_THAT(error_of([] { Communicator::from_environment(); }),
                  fails_with(ErrorCode::invalid_argument, wrong.second));
    });
  }
}

}  // namespace
}  // namespace ringway::test
