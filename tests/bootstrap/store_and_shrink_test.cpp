// Tests communicators that are bootstrapped through a store, or made by shrinking another.
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include <ringway/ringway.h>

#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;

constexpr Options kOnLoopback{.timeout = 30s, .interfaces = "lo"};

class MemoryStore {
 public:
  Store functions{.set =
                      [this](std::string_view key, std::string_view value) {
                        const std::scoped_lock lock(mutex_);
                        values_[std::string(key)] = value;
                      },
                  .get = [this](std::string_view key) -> std::optional<std::string> {
                    const std::scoped_lock lock(mutex_);
                    const auto found = values_.find(std::string(key));
                    return found == values_.end() ? std::nullopt : std::optional{found->second};
                  }};

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> values_;
};

int count_ranks(Communicator& world) {
  std::array one{1};
  world.all_reduce(one);
  return one[0];
}

TEST(Store, StartsOneCommunicatorAfterAnother) {
  const MemoryStore store;
  EXPECT_THAT(on_threads(3,
                         [&](int rank) {
                           for (int round = 0; round < 3; ++round) {
                             // Meanwhile the other ranks read the earlier communicator's address.
                             if (rank == 0) std::this_thread::sleep_for(20ms);
                             Communicator world =
                                 Communicator::connect(rank, 3, store.functions, kOnLoopback);
                             EXPECT_EQ(count_ranks(world), 3);
                           }
                         }),
              Each(testing::Eq(std::nullopt)));
}

TEST(Store, ThatStaysEmptyNamesRankZero) {
  const MemoryStore store;
  EXPECT_THAT(error_of([&] { Communicator::connect(1, 2, store.functions, {.timeout = 50ms}); }),
              blames(ErrorCode::timeout, {0}));
  EXPECT_THAT(error_of([] { Communicator::connect(1, 2, Store{}); }),
              fails_with(ErrorCode::invalid_argument, "a set function and a get function"));
}

TEST(Store, AndShrinkWorkFromC) {
  MemoryStore store;
  const auto set = [](void* context, const char* key, const char* value) {
    static_cast<Store*>(context)->set(key, value);
    return 0;
  };
  const auto get = [](void* context, const char* key, ringway_bytes* out) {
    const std::string value = static_cast<Store*>(context)->get(key).value_or("");
    value.copy(static_cast<char*>(ringway_bytes_resize(out, value.size())), value.size());
    return 0;
  };
  ringway_options options{};
  options.struct_size = sizeof options;
  options.interfaces = "lo";
  on_threads(2, [&](int rank) {
    ringway_comm* world = nullptr;
    ASSERT_EQ(ringway_comm_connect_store(rank, 2, set, get, &store.functions, &options, &world), 0);
    ringway_comm* left = nullptr;
    if (rank == 1) {
      EXPECT_EQ(ringway_barrier(world), RINGWAY_PEER_LOST);
      EXPECT_EQ(ringway_comm_shrink(world, &left), 0);
      EXPECT_EQ(ringway_comm_former_rank(left, 0), 1);
      EXPECT_EQ(ringway_comm_former_rank(left, 1), -1);
    }
    ringway_comm_destroy(world);
    ringway_comm_destroy(left);
  });
}

class Shrink : public testing::TestWithParam<Job> {};

TEST_P(Shrink, FollowsOneDepartureAfterAnother) {
  run(GetParam(), [](Communicator& world) {
    while (world.rank() != 0 && world.size() > 1) {
      std::vector<float> data(100'000);
      Pending pending;
      const Outcome refused = error_of([&] { pending = world.start_all_reduce(data); });
      const int size = world.size();
      Communicator next = world.shrink();
      EXPECT_TRUE(refused || error_of([&] { pending.wait(); }));
      EXPECT_TRUE(error_of([&] { world.barrier(); }));
      EXPECT_THAT(error_of([&] { std::ignore = world.shrink(); }),
                  fails_with(ErrorCode::invalid_argument, "already"));
      EXPECT_EQ(next.former_rank(next.rank()), world.rank());
      EXPECT_EQ(next.size(), size - 1);
      world = std::move(next);
      // A faster rank may have begun the next shrink.
      error_of([&] { EXPECT_EQ(count_ranks(world), size - 1); });
    }
  });
}

TEST_P(Shrink, KeepsARankThatOnlyDisagreed) {
  run(GetParam(), [](Communicator& world) {
    EXPECT_THAT(error_of([&] { world.all_reduce(std::vector<int>(world.rank() == 1 ? 2 : 1)); }),
                blames(ErrorCode::mismatch, {1}));
    if (world.rank() == 1) std::this_thread::sleep_for(1200ms);
    Communicator next = world.shrink();
    EXPECT_EQ(count_ranks(next), world.size());
  });
}

INSTANTIATE_TEST_SUITE_P(On, Shrink, testing::ValuesIn(on_every_fabric({5})),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ringway::test
