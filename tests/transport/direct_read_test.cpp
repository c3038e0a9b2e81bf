// A receiver reads a sender's ordinary memory only while that is allowed and safe.
#include "transport/shm/direct_read.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "os/process_memory.hpp"
#include "support/gpu.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using transport::DirectReader;
using transport::DirectReads;

class DirectRead : public testing::Test {
 protected:
  void SetUp() override {
    if (!os::can_pin(data_)) GTEST_SKIP() << "this system forbids process_vm_readv";
  }
  void TearDown() override { set_variable("RINGWAY_DIRECT_READS", "auto"); }

  static bool read(const DirectReader& reader, const void* from, Bytes& to) {
    return reader.read(0, reinterpret_cast<std::uintptr_t>(from), to);
  }
  bool lends(const DirectReader& sender) {
    const bool is_lent = sender.begin_lending(record_, data_, std::array{1});
    sender.end_lending(record_, std::array{1}, /*has_other_work=*/false);
    return is_lent;
  }

  os::FileDescriptor file_ = os::create_shared_file();
  transport::HostLinks senders_{file_, 2, 0, kKiB};
  transport::HostLinks receivers_{file_, 2, 1, kKiB};
  Bytes data_ = Bytes(kMiB, std::byte{7});
  transport::LendingRecord record_;
};

TEST_F(DirectRead, IsThrownAwayOnceTheSenderHasFailed) {
  DirectReader sender(senders_, 2, DirectReads::always);
  const DirectReader receiver(receivers_, 2, DirectReads::always);
  Bytes copy(data_.size());
  EXPECT_TRUE(read(receiver, data_.data(), copy));
  EXPECT_EQ(copy, data_);
  EXPECT_THAT(error_of([&] { read(receiver, nullptr, copy); }),
              fails_with(ErrorCode::system, "RINGWAY_DIRECT_READS=never"));
  sender.revoke();
  EXPECT_FALSE(read(receiver, data_.data(), copy));
  EXPECT_FALSE(read(receiver, nullptr, copy));
}

TEST_F(DirectRead, NeedsAReceiverThatHasShownThatItCanRead) {
  const DirectReader sender(senders_, 2, DirectReads::always);
  DirectReader(receivers_, 2, DirectReads::never).greet(std::array{0});
  EXPECT_FALSE(lends(sender));
  DirectReader(receivers_, 2, DirectReads::always).greet(std::array{0});
  EXPECT_TRUE(lends(sender));
  prctl(PR_SET_DUMPABLE, 0);
  EXPECT_FALSE(lends(sender));
  prctl(PR_SET_DUMPABLE, 1);
}

TEST_F(DirectRead, IsChosenOnlyIfItIsFaster) {
  using namespace std::chrono_literals;
  const DirectReader sender(senders_, 2, DirectReads::where_faster);
  DirectReader(receivers_, 2, DirectReads::where_faster).greet(std::array{0});
  receivers_.link(0).announce_begin({});
  for (const bool is_faster : {false, true}) {
    record_ = {};
    for (int call = 0; call < 100; ++call) {
      const bool is_lent = sender.begin_lending(record_, data_, std::array{1});
      // An earlier start stands for a slower call.
      record_.start = record_.start.value_or(Clock::now()) - (is_lent == is_faster ? 10s : 20s);
      sender.end_lending(record_, std::array{1}, /*has_other_work=*/false);
    }
    EXPECT_EQ(lends(sender), is_faster);
  }
}

TEST_F(DirectRead, MayBeSomewhatSlowerIfTheSenderHasOtherWork) {
  using namespace std::chrono_literals;
  const DirectReader sender(senders_, 2, DirectReads::where_faster);
  DirectReader(receivers_, 2, DirectReads::where_faster).greet(std::array{0});
  receivers_.link(0).announce_begin({});
  for (const auto& [lending, is_chosen] : {std::pair{15s, true}, std::pair{25s, false}}) {
    record_ = {};
    for (int call = 0; call < 100; ++call) {
      const bool is_lent = sender.begin_lending(record_, data_, std::array{1});
      record_.start = record_.start.value_or(Clock::now()) - (is_lent ? lending : 10s);
      sender.end_lending(record_, std::array{1}, /*has_other_work=*/true);
    }
    EXPECT_EQ(lends(sender), is_chosen);
  }
}

TEST_F(DirectRead, NeedsNoWorkOfTheSender) {
  set_variable("RINGWAY_DIRECT_READS", "always");
  const Port port;
  const std::string address = port.address();
  std::vector<int> data(3 * kMiB);  // It is longer than one read.
  const Job job{.ranks = 2};
  const Child sender([&] {
    Communicator world = job.join(0, address);
    std::iota(data.begin(), data.end(), 0);
    world.broadcast(data, 0);
    world.barrier();
    world.broadcast(data, 0);
  });
  Communicator world = job.join(1, address);
  world.broadcast(data, 0);
  world.barrier();
  std::this_thread::sleep_for(std::chrono::seconds{1});
  sender.signal(SIGSTOP);
  std::ranges::fill(data, 0);
  world.broadcast(data, 0);
  sender.signal(SIGCONT);
  for (std::size_t at = 0; at < data.size(); ++at) ASSERT_EQ(data[at], at);
}

/// The progress thread is not woken for such a send, but it must still see the send's end.
TEST_F(DirectRead, OfAStartedSendEndsThoughNobodyWaits) {
  set_variable("RINGWAY_DIRECT_READS", "always");
  run({.ranks = 2}, [](Communicator& world) {
    std::vector<int> data(kMiB);
    for (int round = 1; round <= 4; ++round) {
      if (world.rank() == 1) {
        world.receive(data, 0);
        ASSERT_EQ(std::ranges::count(data, round), data.size());
        continue;
      }
      std::ranges::fill(data, round);
      Pending sent = world.start_send(data, 1);
      if (round % 2 == 1) sent.wait();
      for (int attempt = 0; attempt < 30'000 && !sent.done(); ++attempt)
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
      ASSERT_TRUE(sent.done());
    }
    world.close();
  });
}

TEST_F(DirectRead, CarriesOfferedSendsRoundARing) {
  set_variable("RINGWAY_DIRECT_READS", "always");
  for (const std::size_t chunk_bytes : {std::size_t{0}, std::size_t{48'000}}) {
    Job job{.ranks = 3};
    job.options.chunk_bytes = chunk_bytes;
    run(job, [](Communicator& world) {
      std::vector<int> mine((9 * kMiB / sizeof(int)) + 1);
      std::vector<int> theirs(mine.size());
      const int left = (world.rank() + 2) % 3;
      for (int round = 0; round < 3; ++round) {
        std::iota(mine.begin(), mine.end(), (3 * round) + world.rank());
        Pending sent = world.start_send(mine, (world.rank() + 1) % 3);
        world.receive(theirs, left);
        sent.wait();
        std::iota(mine.begin(), mine.end(), (3 * round) + left);
        EXPECT_TRUE(theirs == mine);
      }
      world.close();
    });
  }
}

}  // namespace
}  // namespace ringway::test
