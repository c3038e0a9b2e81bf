// Tests the parsers of network messages on seeded mutations of valid messages. `scripts/validate
// fuzz` does the same for longer, guided by coverage.
#include "fuzz/wire.hpp"

#include <gtest/gtest.h>

#include "bootstrap/join_table.hpp"
#include "control/ballot_state.hpp"
#include "control/control_message.hpp"
#include "fuzz/mutate.hpp"

namespace ringway::test {
namespace {

TEST(Wire, MutatedMessagesAreAcceptedOrRejected) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  int rejected = 0;
  for (const std::string& sample : wire_samples()) {
    EXPECT_TRUE(feed_wire(sample)) << sample;
    for (int trial = 0; trial < 3000; ++trial)
      rejected += feed_wire(mutated(sample, random)) ? 0 : 1;
  }
  EXPECT_GT(rejected, 3000);
}

// Renaming a member must not change a key, because ranks of different builds have to work together.
TEST(Wire, MessagesKeepTheKeysOfProtocolVersionOne) {
  EXPECT_EQ((bootstrap::JoinRequest{1, "a", {{"b", "c"}}, "d"}.serialize()),
            R"({"card":"d","host":"a","rank":1,"terms":{"b":"c"}})");
  EXPECT_EQ((control::Greeting{1, 3}.serialize()), R"({"from":1,"lane":3})");
  const control::ControlMessage message{.query = 7,
                                        .status = control::CallStatus{.sequence = 6},
                                        .data_connections = 2,
                                        .first_lost = 1,
                                        .ballot = "a"};
  EXPECT_EQ(message.serialize(),
            R"({"answer":[6,false,-1,0],"lanes":2,"missed":1,"note":"a","question":7})");
  EXPECT_EQ((control::BallotState{2, "a", {{3, "b"}}, true}.serialize()),
            R"({"ballot":2,"card":"a","decision":[[3,"b"]],"has_quit":true})");
}

}  // namespace
}  // namespace ringway::test
