#include "control/connection_manager.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace ringway::control {
namespace {

/// A rank's connections, which advance only when the test says so.
struct SteppedRank : ConnectionManager::Handler {
  SteppedRank(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
              const bootstrap::Settings& settings, bootstrap::Listeners listeners)
      : directory(rank, peer_infos, settings),
        connections(directory, settings.host_timeout, std::move(listeners), *this) {}

  void on_message(int /*peer*/, const std::string& message) override { heard.push_back(message); }
  void on_disconnect(int /*peer*/, Disconnect /*disconnect*/) override {}
  void on_data_connection(int /*peer*/, Circuit /*circuit*/) override {}

  void step() {
    std::vector<os::PollEvent> events = connections.events();
    os::wait_for(events, std::chrono::milliseconds{1});
    connections.progress(events);
  }
  void step_until_heard(std::size_t messages) {
    for (int steps = 0; steps < kMaxSteps && heard.size() < messages; ++steps) step();
  }

  static constexpr int kMaxSteps = 5000;
  PeerDirectory directory;
  ConnectionManager connections;
  std::vector<std::string> heard;
};

/// Otherwise a stopped rank never learns that the other has gone on without it.
TEST(ConnectionManager, ReachesAPeerThatConnectedAndThenStoppedAccepting) {
  const bootstrap::Settings settings;
  const std::vector<os::Rail> rails = os::select_rails("=lo", os::list_interfaces());
  bootstrap::Endpoint first(rails, settings, {});
  bootstrap::Endpoint second(rails, settings, {});
  const std::vector peer_infos{first.peer_info, second.peer_info};
  SteppedRank stopped(0, peer_infos, settings, std::move(first.listeners));
  SteppedRank running(1, peer_infos, settings, std::move(second.listeners));

  stopped.connections.send(1, "hello");
  for (int steps = 0; steps < SteppedRank::kMaxSteps; ++steps) {
    stopped.step();
    if (stopped.connections.is_flushed()) break;
    running.step();
  }
  ASSERT_THAT(running.connections.connected_peers(), testing::IsEmpty());
  running.connections.send(0, "early");
  running.step_until_heard(1);
  ASSERT_THAT(running.heard, testing::ElementsAre("hello"));
  running.connections.send(0, "late");

  stopped.step_until_heard(2);
  EXPECT_THAT(stopped.heard, testing::ElementsAre("early", "late"));
}

}  // namespace
}  // namespace ringway::control
