// Tests sends and receives: how they are matched, what they leave alone, and how they fail.
#include <algorithm>
#include <ctime>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include <ringway/ringway.h>

#include "base/units.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;

std::span<int> one(int& number) { return {&number, 1}; }

/// With these chunks a sender's share is 32 KiB, so small tests use it up.
Job with_small_share(Job job) {
  job.options.chunk_bytes = 256;
  return job;
}

Job with_timeout(Job job, std::chrono::milliseconds timeout) {
  job.options.timeout = timeout;
  return job;
}

bool becomes_done(const Pending& pending) {
  for (int attempt = 0; attempt < 30'000 && !pending.done(); ++attempt)
    std::this_thread::sleep_for(1ms);
  return pending.done();
}

class Messages : public testing::TestWithParam<Job> {};

TEST_P(Messages, AreReceivedInReverseTagOrderFarBeyondTheShare) {
  for (const auto& [job, count, calls] :
       {std::tuple{with_small_share(GetParam()), 1, 3000},
        std::tuple{with_small_share(GetParam()), 5000, 20}, std::tuple{GetParam(), 2'200'000, 3}}) {
    run(job, [&](Communicator& world) {
      if (world.rank() > 1) return world.close();
      std::vector<std::vector<int>> data(calls);
      std::vector<Pending> pending;
      for (int tag = 0; tag < calls; ++tag) {
        data[tag].assign(count, tag);
        pending.push_back(world.start_send(data[tag], 1 - world.rank(), tag));
      }
      std::vector<int> arrived(count);
      for (int tag = calls - 1; tag >= 0; --tag) {
        world.receive(arrived, 1 - world.rank(), tag);
        ASSERT_TRUE(arrived == data[tag]) << tag;
      }
      world.close();
    });
  }
}

/// Each end decides by itself whether a small message needs a program.
TEST_P(Messages, AroundTheSmallSizesArriveWhetherOrNotAnEndIsStarted) {
  for (const std::size_t chunk_bytes : {0, 100, 4096}) {
    Job job = GetParam();
    job.options.chunk_bytes = chunk_bytes;
    run(job, [](Communicator& world) {
      for (const std::size_t bytes : {0, 1, 63, 64, 65, 96, 97, 100, 101, 4095, 4096, 4097}) {
        // A link has fewer slots than this, so the later started sends wait in a queue.
        std::vector<std::vector<std::uint8_t>> sent(40, std::vector<std::uint8_t>(bytes));
        std::vector<Pending> pending;
        for (std::size_t index = 0; index < sent.size() && world.rank() < 2; ++index) {
          std::iota(sent[index].begin(), sent[index].end(), index);
          if (world.rank() == 0) {
            pending.push_back(world.start_send(sent[index], 1));
            continue;
          }
          std::vector<std::uint8_t> arrived(bytes);
          index % 2 == 0 ? world.receive(arrived, 0) : world.start_receive(arrived, 0).wait();
          ASSERT_EQ(arrived, sent[index]) << bytes << " bytes";
        }
      }
      world.close();
    });
  }
}

/// The receiver has had to take all of them from the link, to reach the last.
TEST_P(Messages, BeyondTheShareStayWithTheirSender) {
  constexpr int kBytes = 1024;
  run(with_small_share(GetParam()), [](Communicator& world) {
    const std::vector<char> data(kBytes);
    std::vector<Pending> pending;
    for (int tag = 0; tag <= 200 && world.rank() == 0; ++tag)
      pending.push_back(world.start_send(data, 1, tag));
    if (world.rank() == 1) world.receive(std::vector<char>(kBytes), 0, 200);
    if (world.rank() == 0) {
      pending.back().wait();
      const std::size_t stored = std::ranges::count_if(pending, &Pending::done) - 1;
      EXPECT_THAT(stored * kBytes, AllOf(testing::Le(32 * kKiB), testing::Ge(8 * kKiB)));
    }
    world.barrier();
    for (int tag = 0; tag < 200 && world.rank() == 1; ++tag)
      world.receive(std::vector<char>(kBytes), 0, tag);
    world.close();
  });
}

/// Each round would deadlock if a send waited for its receive, as it might when its share runs out.
TEST_P(Messages, ThatAreShortNeverWaitForAReceiverThatKeepsUp) {
  run(with_small_share(GetParam()), [](Communicator& world) {
    for (int round = 0; round < 400; ++round) {
      int number = round;
      world.send(one(number), (world.rank() + 1) % world.size());
      if (round % 2 == 0) world.barrier();
      world.receive(one(number), (world.rank() + world.size() - 1) % world.size());
      ASSERT_EQ(number, round);
    }
    world.close();
  });
}

TEST_P(Messages, FromAnyRankNameTheirSenderAndKeepItsOrder) {
  constexpr int kEach = 50;
  run(GetParam(), [](Communicator& world) {
    for (int index = 0; index < kEach; ++index) world.send(std::array{world.rank(), index}, 0, 3);
    if (world.rank() > 0) return;
    std::vector<int> counts(world.size());
    for (int left = kEach * world.size(); left > 0; --left) {
      std::array<int, 2> arrived{};
      const int source = world.receive_any(arrived, 3);
      ASSERT_EQ(arrived, (std::array{source, counts[source]++}));
    }
  });
}

TEST_P(Messages, GoToTheEarliestReceiveThatFits) {
  run(GetParam(), [](Communicator& world) {
    std::array<int, 4> arrived{};
    std::vector<Pending> pending;
    for (int index = 0; index < 4 && world.rank() == 0; ++index) {
      pending.push_back(index % 3 == 0 ? world.start_receive(one(arrived[index]), 1)
                                       : world.start_receive_any(one(arrived[index])));
    }
    world.barrier();
    for (int number = 1; number <= 4 && world.rank() == 1; ++number) world.send(one(number), 0);
    if (world.rank() != 0) return;
    pending.back().wait();
    EXPECT_EQ(arrived, (std::array{1, 2, 3, 4}));
    for (const Pending& each : pending) EXPECT_EQ(each.source(), 1);
  });
}

TEST_P(Messages, HoldUpNoCollectiveAndTimeOutOnlyInAWait) {
  run(with_timeout(GetParam(), 2s), [](Communicator& world) {
    const int next = (world.rank() + 1) % world.size();
    const int previous = (world.rank() + world.size() - 1) % world.size();
    std::vector<int> sent(3 * kMiB, 7);
    int number = 0;
    Pending posted = world.start_receive(one(number), previous, 1);
    const Pending offered = world.start_send(sent, next, 2);
    std::array sum{1};
    world.all_reduce(sum);
    world.start_all_reduce(sum).wait();
    EXPECT_EQ(sum[0], world.size() * world.size());
    EXPECT_EQ(world.allocate(kMiB).size(), kMiB);
    std::vector<int> arrived(sent.size());
    world.broadcast(world.rank() == 0 ? sent : arrived, 0);
    EXPECT_FALSE(posted.wait_for(2200ms));
    EXPECT_FALSE(posted.done() || offered.done());
    world.barrier();

    std::ranges::fill(arrived, 0);
    world.send(std::array{5}, next, 1);
    world.receive(arrived, previous, 2);
    EXPECT_TRUE(becomes_done(posted));
    EXPECT_EQ(number, 5);
    EXPECT_TRUE(arrived == sent);
    world.close();
  });
}

/// A caller that has always waited at once no longer wakes the progress thread.
TEST_P(Messages, EndThoughTheCallerHasStoppedWaiting) {
  run(with_small_share(GetParam()), [](Communicator& world) {
    const int left = (world.rank() + world.size() - 1) % world.size();
    std::vector<int> theirs(4 * kKiB);
    for (int round = 1; round <= 60; ++round) {
      const std::vector mine(theirs.size(), round + world.rank());
      Pending received = world.start_receive(theirs, left);
      Pending sent = world.start_send(mine, (world.rank() + 1) % world.size());
      if (round % 20 == 0) ASSERT_TRUE(becomes_done(received) && becomes_done(sent));
      received.wait();
      sent.wait();
      ASSERT_EQ(std::ranges::count(theirs, round + left), theirs.size());
    }
    world.close();
  });
}

TEST_P(Messages, ThatNobodyWaitsForUseLittleCpuTime) {
  run(GetParam(), [](Communicator& world) {
    for (int rank = 0; rank < world.size(); ++rank) world.send(std::span<int>{}, rank, 1);
    Pending posted = world.start_receive_any(std::span<int>{});
    std::this_thread::sleep_for(200ms);
    world.barrier();
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(500ms);
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
    world.barrier();
    EXPECT_TRUE(posted.cancel());
  });
}

TEST_P(Messages, AndCollectivesKeepTheirOrderInOneBuffer) {
  run(GetParam(), [](Communicator& world) {
    std::vector data(1000, 1);
    Pending first;
    if (world.rank() == 0) first = world.start_receive(data, 1);
    if (world.rank() == 1) {
      std::this_thread::sleep_for(50ms);
      world.send(std::vector(data.size(), 5), 0);
    }
    const Pending second = world.start_all_reduce(data);
    if (world.rank() == 0) world.send(data, 1);
    if (world.rank() != 1) return;
    std::vector<int> arrived(data.size());
    world.receive(arrived, 0);
    EXPECT_THAT(arrived, Each(world.size() + 4));
  });
}

TEST_P(Messages, CanBeAwaitedByThreadsWhileAnotherIssuesCalls) {
  run(GetParam(), [](Communicator& world) {
    constexpr int kThreads = 3;
    const int next = (world.rank() + 1) % world.size();
    std::array<int, kThreads> arrived{};
    std::array<Pending, kThreads> posted;
    std::vector<std::jthread> waiters;
    for (int tag = 0; tag < kThreads; ++tag) {
      posted[tag] = world.start_receive_any(one(arrived[tag]), tag);
      waiters.emplace_back([&, tag] { EXPECT_FALSE(error_of([&] { posted[tag].wait(); })); });
    }
    for (int tag = kThreads - 1; tag > 0; --tag) {
      for (int round = 0; round < 30; ++round) {
        const Pending sent = world.start_send(one(round), next, 9);
        int number = -1;
        world.receive_any(one(number), 9);
        ASSERT_EQ(number, round);
        world.barrier();
      }
      world.send(one(tag), next, tag);
    }
    EXPECT_TRUE(posted[0].cancel());
    waiters.clear();
    EXPECT_EQ(arrived, (std::array{0, 1, 2}));
    EXPECT_FALSE(posted[0].source());
    world.close();
  });
}

TEST_P(Messages, SkipAReceiveThatWasCancelled) {
  run(GetParam(), [](Communicator& world) {
    std::array arrived{-1, -1};
    Pending cancelled = world.start_receive(one(arrived[0]), 0);
    Pending kept = world.start_receive(one(arrived[1]), 0);
    EXPECT_TRUE(cancelled.cancel());
    EXPECT_FALSE(world.start_barrier().cancel());
    for (int rank = 0; rank < world.size() && world.rank() == 0; ++rank)
      world.send(std::array{8}, rank);
    kept.wait();
    cancelled.wait();
    EXPECT_FALSE(kept.cancel() || cancelled.cancel());
    EXPECT_EQ(arrived, (std::array{-1, 8}));
    world.close();
  });
}

TEST_P(Messages, InZeroCopyBuffersRunBesideCollectives) {
  run(GetParam(), [](Communicator& world) {
    const int previous = (world.rank() + world.size() - 1) % world.size();
    for (int round = 0; round < 4; ++round) {
      const Buffer sent = round % 2 == 0 ? world.allocate(kMiB) : world.allocate_local(kMiB);
      std::ranges::fill(sent.as<int>(), world.rank());
      std::vector<int> arrived(sent.as<int>().size());
      Pending receive = world.start_receive(arrived, previous);
      const Pending send = world.start_send(sent.as<int>(), (world.rank() + 1) % world.size());
      const Buffer sum = round % 2 == 0 ? world.allocate(kMiB) : world.allocate_local(kMiB);
      std::ranges::fill(sum.as<int>(), 1);
      world.all_reduce(sum.as<int>());
      receive.wait();
      EXPECT_EQ(std::ranges::count(arrived, previous), arrived.size());
      EXPECT_EQ(std::ranges::count(sum.as<int>(), world.size()), arrived.size());
    }
  });
}

/// Every rank draws the same plan. The model is a queue for each sender, receiver and tag.
class RandomMessages {
 public:
  RandomMessages(Communicator& world, unsigned seed) : world_(world), plan_(seed), own_(~seed) {
    own_.discard(1000ULL * world.rank());
  }

  /// All sends are started before any rank waits, so every order of the receives is correct.
  void play_round() {
    std::vector<Planned> incoming;
    std::deque<std::vector<int>> sent;
    std::vector<Pending> sends;
    std::vector<Planned> outgoing;
    for (int left = 80; left > 0; --left) {
      const Planned message = draw();
      if (message.from == world_.rank()) outgoing.push_back(message);
      if (message.to != world_.rank()) continue;
      incoming.push_back(message);
      model_[{message.from, message.tag}].push_back(message.id);
    }
    std::ranges::shuffle(incoming, own_);

    std::deque<Posted> posted;
    const auto post = [&] {
      const Planned message = incoming.back();
      incoming.pop_back();
      Posted& next = posted.emplace_back(Posted{message.tag, std::vector<int>(count(message.tag))});
      next.pending = is_open(message.tag)
                         ? world_.start_receive_any(next.data, message.tag)
                         : world_.start_receive(next.data, message.from, message.tag);
    };
    for (const Planned& message : outgoing) {
      while (!incoming.empty() && own_() % 3 == 0) post();
      sends.push_back(world_.start_send(sent.emplace_back(contents(message.id, message.tag)),
                                        message.to, message.tag));
    }
    if (plan_() % 2 == 0) world_.barrier();
    while (!incoming.empty()) {
      if (own_() % 2 == 0) {
        post();
        continue;
      }
      const Planned message = incoming.back();
      incoming.pop_back();
      Posted& next = posted.emplace_back(Posted{message.tag, std::vector<int>(count(message.tag))});
      next.source =
          is_open(message.tag) ? world_.receive_any(next.data, message.tag) : message.from;
      if (!is_open(message.tag)) world_.receive(next.data, message.from, message.tag);
    }
    for (Posted& each : posted) check(each);
    sends.clear();
    world_.barrier();
  }

 private:
  struct Planned {
    int id;
    int from;
    int to;
    int tag;
  };
  struct Posted {
    int tag;
    std::vector<int> data;
    Pending pending{};
    int source = -1;
  };

  /// The tag decides the length, and whether the receives take any source.
  static constexpr std::array<std::size_t, 6> kCounts{0, 1, 30, 700, 1900, 40'000};
  static std::size_t count(int tag) { return kCounts.at((tag + kCounts.size()) % kCounts.size()); }
  static bool is_open(int tag) { return tag < 0; }

  static std::vector<int> contents(int id, int tag) {
    std::vector<int> data(count(tag));
    std::iota(data.begin(), data.end(), id * 7);
    return data;
  }

  Planned draw() {
    const auto below = [&](std::size_t end) { return static_cast<int>(plan_() % end); };
    return {++ids_, below(world_.size()), below(world_.size()),
            below(3 * kCounts.size()) - static_cast<int>(kCounts.size())};
  }

  void check(Posted& posted) {
    posted.pending.wait();
    std::deque<int>& queue = model_[{posted.pending.source().value_or(posted.source), posted.tag}];
    ASSERT_FALSE(queue.empty()) << "tag " << posted.tag;
    EXPECT_TRUE(posted.data == contents(queue.front(), posted.tag)) << "message " << queue.front();
    queue.pop_front();
  }

  Communicator& world_;
  std::mt19937 plan_;
  std::mt19937 own_;
  int ids_ = 0;
  std::map<std::pair<int, int>, std::deque<int>> model_;
};

TEST_P(Messages, InRandomPatternsAgreeWithAModel) {
  Job striped = GetParam();
  striped.options.connections = 2;
  unsigned seed = 0;
  for (const Job& job : {with_small_share(GetParam()), striped}) {
    ++seed;
    run(job, [&](Communicator& world) {
      RandomMessages messages(world, seed);
      for (int round = 0; round < 8; ++round) messages.play_round();
      world.close();
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, Messages, testing::ValuesIn(on_every_fabric({3})),
                         testing::PrintToStringParamName());

TEST(MessagesToANeighbour, ThatFitIntoTheLinkAreDoneOnceStarted) {
  Job job{.ranks = 2};
  job.options.chunk_bytes = 16 * kKiB;
  run(job, [](Communicator& world) {
    const std::vector<std::uint8_t> data(64 * kKiB, 7);
    if (world.rank() == 0) EXPECT_TRUE(world.start_send(data, 1).done());
    world.barrier();
    std::vector<std::uint8_t> arrived(data.size());
    if (world.rank() == 1) world.receive(arrived, 0);
    EXPECT_EQ(arrived == data, world.rank() == 1);
    world.close();
  });
}

TEST(MessagesToOneself, AreStoredUpToTheShareAndThenWaitForTheirReceive) {
  run(with_small_share({}), [](Communicator& world) {
    const std::vector short_data(5000, 1);
    const std::vector long_data(10'000, 2);
    world.send(short_data, 0, 1);
    const Pending sent = world.start_send(long_data, 0, 2);
    EXPECT_FALSE(sent.done());
    std::vector<int> arrived(long_data.size());
    EXPECT_EQ(world.receive_any(arrived, 2), 0);
    EXPECT_TRUE(sent.done() && arrived == long_data);
    arrived.resize(short_data.size());
    world.receive(arrived, 0, 1);
    EXPECT_EQ(arrived, short_data);
    world.close();
  });
}

TEST(MessagesToOneself, ThatWereNeverSentTimeOut) {
  const auto outcomes = outcomes_of(with_timeout({}, 200ms), [](Communicator& world) {
    world.send(std::span<int>{}, 0, 4);
    world.receive(std::span<int>{}, 0, 5);
  });
  EXPECT_THAT(outcomes[0], AllOf(blames(ErrorCode::timeout, {0}),
                                 fails_with(ErrorCode::timeout, "with tag 5 from rank 0"),
                                 fails_with(ErrorCode::timeout, "tag 4 from rank 0")));
}

TEST(MessagesInC, ComeFromAnyRankAndCanBeCancelled) {
  ringway_comm* world = nullptr;
  ASSERT_EQ(ringway_comm_connect(0, 1, "", nullptr, &world), RINGWAY_OK);
  std::array arrived{0, 0, 0};
  std::array<ringway_pending*, 2> pending{};
  for (const int index : {0, 1}) {
    ASSERT_EQ(
        ringway_start_receive_any(world, &arrived[index], 1, RINGWAY_INT32, 4, &pending[index]),
        RINGWAY_OK);
  }
  EXPECT_EQ(ringway_pending_done_within(pending[0], 5), 0);
  EXPECT_EQ(ringway_pending_cancel(pending[0]), 1);
  for (const int number : {1, 2})
    EXPECT_EQ(ringway_send(world, &number, 1, RINGWAY_INT32, 0, 4), RINGWAY_OK);
  int source = -1;
  EXPECT_EQ(ringway_receive_any(world, &arrived[2], 1, RINGWAY_INT32, 4, &source), RINGWAY_OK);
  EXPECT_EQ(source, 0);
  EXPECT_EQ(ringway_pending_done_within(pending[1], INT64_MAX), 1);
  EXPECT_EQ(ringway_pending_source(pending[0]), -1);
  EXPECT_EQ(ringway_pending_source(pending[1]), 0);
  for (ringway_pending* const each : pending) EXPECT_EQ(ringway_wait(each), RINGWAY_OK);
  EXPECT_EQ(arrived, (std::array{0, 1, 2}));
  ringway_comm_destroy(world);
}

class UnmatchedMessages : public testing::TestWithParam<Job> {
 protected:
  static testing::Matcher<Outcome> names_both_tags(ErrorCode code) {
    return AllOf(fails_with(code, "rank 0's receive of 0 int32 with tag 8"),
                 fails_with(code, "did arrive have tag 7 from rank 1"));
  }
};

TEST_P(UnmatchedMessages, TimeOutWithTheTagsThatDidArrive) {
  for (const bool from_any : {false, true}) {
    const auto outcomes = outcomes_together(with_timeout(GetParam(), 1s), [&](Communicator& world) {
      if (world.rank() == 1) world.send(std::span<int>{}, 0, 7);
      world.barrier();
      if (world.rank() != 0) return;
      if (from_any) world.receive_any(std::span<int>{}, 8);
      world.receive(std::span<int>{}, 1, 8);
    });
    EXPECT_THAT(outcomes[0], names_both_tags(ErrorCode::timeout));
    if (!from_any) {
      EXPECT_THAT(outcomes[0], blames(ErrorCode::timeout, {1}));
    }
  }
}

TEST_P(UnmatchedMessages, FailSoonAfterTheirSendersHaveLeftOrClosed) {
  for (const bool from_any : {false, true}) {
    for (const bool closes : {false, true}) {
      const auto outcomes = outcomes_of(GetParam(), [&](Communicator& world) {
        if (world.rank() == 1) world.send(std::span<int>{}, 0, 7);
        if (world.rank() != 0) return closes ? world.close() : void();
        if (from_any) world.receive_any(std::span<int>{}, 8);
        world.receive(std::span<int>{}, 1, 8);
      });
      EXPECT_THAT(outcomes[0],
                  names_both_tags(closes ? ErrorCode::mismatch : ErrorCode::peer_lost));
      if (closes) continue;
      EXPECT_THAT(outcomes[0],
                  blames(ErrorCode::peer_lost, from_any ? std::vector{1, 2} : std::vector{1}));
    }
  }
}

TEST_P(UnmatchedMessages, FailASendWhoseReceiverHasLeftOrClosed) {
  for (const bool closes : {false, true}) {
    const auto outcomes = outcomes_of(with_small_share(GetParam()), [&](Communicator& world) {
      if (world.rank() == 0) world.send(std::vector<int>(100'000), 1, 7);
      if (closes) world.close();
    });
    EXPECT_THAT(outcomes[0], fails_with(closes ? ErrorCode::mismatch : ErrorCode::peer_lost,
                                        "with tag 7 to rank 1"));
  }
}

TEST_P(UnmatchedMessages, HarmNobodyUntilARankWaitsForThem) {
  run(GetParam(), [](Communicator& world) {
    if (world.rank() == 1) return;
    std::array<Pending, 2> posted{world.start_receive(std::span<int>{}, 1),
                                  world.start_receive(std::span<int>{}, 1)};
    ASSERT_TRUE(becomes_done(posted[0]));
    const Pending sent = world.start_send(std::span<int>{}, 2 - world.rank());
    world.receive(std::span<int>{}, 2 - world.rank());
    EXPECT_TRUE(posted[0].cancel());
    if (world.rank() == 2) {
      EXPECT_TRUE(posted[1].cancel());
      return world.send(std::span<int>{}, 0);
    }
    world.receive(std::span<int>{}, 2);
    EXPECT_THAT(error_of([&] { posted[1].wait(); }), blames(ErrorCode::peer_lost, {1}));
  });
}

TEST_P(UnmatchedMessages, FailAlsoIfEveryWaitIsShort) {
  const auto outcomes = outcomes_of(GetParam(), [](Communicator& world) {
    if (world.rank() != 0) return;
    Pending posted = world.start_receive(std::span<int>{}, 1);
    for (int attempt = 0; attempt < 200'000; ++attempt) ASSERT_FALSE(posted.wait_for(100us));
    posted.cancel();
  });
  EXPECT_THAT(outcomes[0], blames(ErrorCode::peer_lost, {1}));
}

TEST_P(UnmatchedMessages, AreListedByClose) {
  const auto outcomes = outcomes_together(GetParam(), [](Communicator& world) {
    if (world.rank() != 1) world.send(std::span<int>{}, 1, 5 + world.rank());
    world.close();
  });
  EXPECT_THAT(outcomes,
              Each(AllOf(fails_with(ErrorCode::mismatch, "2 messages sent but not"),
                         fails_with(ErrorCode::mismatch, "tag 5 from rank 0, tag 7 from rank 2"))));
}

TEST_P(UnmatchedMessages, ThatAreReceivesEndWithClose) {
  run(GetParam(), [](Communicator& world) {
    Pending posted = world.start_receive_any(std::span<int>{}, 6);
    world.close();
    ASSERT_TRUE(posted.done());
    EXPECT_THAT(error_of([&] { posted.wait(); }), fails_with(ErrorCode::mismatch, "tag 6"));
  });
}

TEST_P(UnmatchedMessages, OfAnotherCountOrTypeNeverReachTheBuffer) {
  for (const std::size_t count : {4, 100'000}) {
    const auto outcomes = outcomes_together(with_small_share(GetParam()), [&](Communicator& world) {
      std::vector<float> data(4, 0.5F);
      if (world.rank() == 0) world.send(std::vector<int>(count), 1);
      if (world.rank() == 1) {
        EXPECT_TRUE(error_of([&] { world.receive_any(data); }));
        EXPECT_THAT(data, Each(0.5F));
      }
      world.close();
    });
    EXPECT_THAT(outcomes, Each(blames(ErrorCode::mismatch, {0, 1})));
  }
}

INSTANTIATE_TEST_SUITE_P(On, UnmatchedMessages, testing::ValuesIn(on_every_fabric({3})),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ringway::test
