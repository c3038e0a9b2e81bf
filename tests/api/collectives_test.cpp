// Checks every collective against a serial reference, on every transport and with every algorithm.
#include <sys/socket.h>

#include <numeric>
#include <random>

#include <rapidcheck.h>

#include "base/elements.hpp"
#include "base/names.hpp"
#include "base/units.hpp"
#include "support/exercise.hpp"
#include "support/gpu.hpp"
#include "support/job.hpp"
#include "support/levels.hpp"

namespace ringway::test {
namespace {

using enum Collective;

constexpr std::array kCollectives{all_reduce, reduce_scatter, all_gather, all_to_all, broadcast,
                                  reduce,     gather,         scatter,    barrier};
constexpr std::array kAlgorithms{
    Algorithm::automatic,          Algorithm::ring,     Algorithm::tree,
    Algorithm::halving_doubling,   Algorithm::one_shot, Algorithm::two_shot,
    Algorithm::recursive_doubling, Algorithm::two_level};

template <class T>
rc::Gen<T> below(T end) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(0, end));
}

rc::Gen<CallKind> call_kinds(int ranks, std::size_t max_count) {
  using namespace rc::gen;
  return build<CallKind>(
      set(&CallKind::collective,
          oneOf(just(all_reduce), elementOf(kCollectives), elementOf(kCollectives))),
      set(&CallKind::type, elementOf(kDataTypes)), set(&CallKind::op, elementOf(kOps)),
      set(&CallKind::count,
          oneOf(below<std::size_t>(4), below<std::size_t>(200), below(max_count))),
      set(&CallKind::root, below(ranks)), set(&CallKind::uneven),
      set(&CallKind::overlap, element(Overlap::apart, Overlap::at_own_block, Overlap::at_start)),
      set(&CallKind::started),
      set(&CallKind::allocated, oneOf(just(0U), just(0U), just(0xFFFFU), below(0x10000U))),
      set(&CallKind::misalignment, oneOf(just<std::size_t>(0), below<std::size_t>(64))),
      set(&CallKind::seed, below<std::uint64_t>(1000)));
}

/// Makes the calls one after another on one communicator, and returns the first fault.
std::string fault_in(
    const Job& job, const std::vector<CallKind>& kinds,
    const std::function<void()>& before_each = [] {}) {
  std::vector<Exercise> exercises;
  exercises.reserve(kinds.size());
  const Values values = job.options.reproducible ? Values::any : Values::exact;
  for (const CallKind& kind : kinds) exercises.emplace_back(kind, job.ranks, values);

  const std::vector<Outcome> outcomes = outcomes_of(job, [&](Communicator& world) {
    for (std::size_t index = 0; index < kinds.size(); ++index) {
      before_each();
      const std::string fault = exercises[index].perform(world);
      if (!fault.empty()) world.abort(fault + " in " + testing::PrintToString(kinds[index]));
    }
    world.close();
  });
  const auto failed = std::ranges::find_if(outcomes, &Outcome::has_value);
  return failed == outcomes.end() ? "" : testing::PrintToString(*failed);
}

void check_random_calls(Job job) {
  // Small chunks take small data through the paths of large data.
  job.options.chunk_bytes = *rc::gen::element<std::size_t>(0, 64, 1000, 16 * kKiB);
  const std::size_t max_count = job.options.chunk_bytes == 0 ? 40'000 : 2 * job.options.chunk_bytes;
  set_variable("RINGWAY_DIRECT_READS", *rc::gen::element<std::string>("auto", "always"));
  const auto kinds = *rc::gen::resize(
      16, rc::gen::container<std::vector<CallKind>>(call_kinds(job.ranks, max_count)));
  RC_ASSERT(fault_in(job, kinds) == "");
}

class Collectives : public testing::TestWithParam<Job> {};

TEST_P(Collectives, EqualTheSerialReference) {
  EXPECT_TRUE(rc::check([] {
    Job job = GetParam();
    job.options.algorithm = *rc::gen::elementOf(kAlgorithms);
    check_random_calls(job);
  }));
}

TEST_P(Collectives, FollowTheDocumentedOrderWhenReproducible) {
  EXPECT_TRUE(rc::check([] {
    Job job = GetParam();
    job.options.reproducible = true;
    job.options.algorithm =
        *rc::gen::element(Algorithm::automatic, Algorithm::direct, Algorithm::halving_doubling);
    check_random_calls(job);
  }));
}

TEST_P(Collectives, WorkWithEveryAlgorithm) {
  Job job = GetParam();
  job.options.chunk_bytes = 8 * kKiB;
  std::vector<CallKind> kinds;
  for (const Collective collective : kCollectives) {
    for (const std::size_t count : {0, 1, 9001}) {
      for (const Overlap overlap : {Overlap::apart, Overlap::at_own_block}) {
        kinds.push_back({.collective = collective,
                         .type = DataType::bfloat16,
                         .op = Op::average,
                         .count = count,
                         .root = job.ranks - 1,
                         .overlap = overlap});
      }
    }
  }
  for (const Algorithm algorithm : kAlgorithms) {
    job.options.algorithm = algorithm;
    EXPECT_EQ(fault_in(job, kinds), "") << name_of(algorithm);
  }
}

/// One rank's program may be small while its peer's is not, and only the latter shares its buffers.
TEST_P(Collectives, WorkAroundTheLargestSmallMessage) {
  std::vector<CallKind> kinds;
  for (const Collective collective : kCollectives) {
    for (const std::size_t count : {1024, 1025}) {
      for (const unsigned allocated : {0U, 0x5555U, 0xFFFFU}) {
        kinds.push_back({.collective = collective,
                         .type = DataType::float32,
                         .count = count,
                         .uneven = allocated == 0x5555U,
                         .allocated = allocated});
      }
    }
  }
  EXPECT_EQ(fault_in(GetParam(), kinds), "");
}

TEST_P(Collectives, WorkWithDirectReads) {
  Job job = GetParam();
  job.options.chunk_bytes = 4 * kKiB;
  set_variable("RINGWAY_DIRECT_READS", "always");
  std::vector<CallKind> kinds;
  for (const Collective collective : {all_to_all, all_gather, broadcast, gather, scatter}) {
    for (const Overlap overlap : {Overlap::apart, Overlap::at_own_block, Overlap::at_start}) {
      for (const bool uneven : {false, true}) {
        kinds.push_back({.collective = collective,
                         .count = 9001,
                         .root = job.ranks - 1,
                         .uneven = uneven,
                         .overlap = overlap});
      }
    }
  }
  for (const Algorithm algorithm : kAlgorithms) {
    job.options.algorithm = algorithm;
    EXPECT_EQ(fault_in(job, kinds), "") << name_of(algorithm);
  }
}

TEST_P(Collectives, GiveAllRanksTheSameBitsInEveryRun) {
  Job job = GetParam();
  for (const Algorithm algorithm : kAlgorithms) {
    job.options.algorithm = algorithm;
    std::vector<Bytes> results(2 * static_cast<std::size_t>(job.ranks));
    for (const int first : {0, job.ranks}) {
      run(job, [&](Communicator& world) {
        std::mt19937_64 random(world.rank());
        Bytes& data = results[first + world.rank()];
        data = random_elements(random, DataType::float32, 30'000, Values::any);
        world.all_reduce({data.data(), 30'000, DataType::float32});
      });
    }
    EXPECT_EQ(std::ranges::count(results, results.front()), 2 * job.ranks) << name_of(algorithm);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Collectives, testing::ValuesIn(on_every_fabric({1, 2, 3, 4, 5, 8})),
                         testing::PrintToStringParamName());

/// The ranks are spread over the parts of this machine, not in the order of their numbers.
class Levels : public testing::TestWithParam<Job> {
  SyntheticMachine machine_{"package:2 l3:2 core:8 pu:1"};

 protected:
  static Job bound_job(int cpus) {
    Job job = GetParam();
    for (int rank = 0; rank < job.ranks; ++rank) {
      job.cpus.push_back((rank % 4 * 8) + (rank / 4 % (cpus / 4)));
    }
    return job;
  }
};

TEST_P(Levels, EqualTheSerialReference) {
  for (const int cpus : {32, 4}) {
    Job job = bound_job(cpus);
    job.options.algorithm = Algorithm::two_level;
    job.options.chunk_bytes = 8 * kKiB;
    std::vector<CallKind> kinds;
    for (const unsigned allocated : {0U, 0xFFFF7FFEU}) {
      for (const Collective collective :
           {all_reduce, reduce_scatter, all_gather, broadcast, reduce}) {
        for (const std::size_t count : {0, 1, has_blocks(collective) ? 3001 : 70'001}) {
          const std::size_t turn = kinds.size() + (cpus / 4);
          kinds.push_back({.collective = collective,
                           .type = turn % 4 < 2 ? DataType::bfloat16 : DataType::int64,
                           .count = count,
                           .root = static_cast<int>(turn) % job.ranks,
                           .uneven = turn % 5 == 0,
                           .overlap = turn % 2 == 0 ? Overlap::apart : Overlap::at_own_block,
                           .allocated = allocated});
        }
      }
    }
    EXPECT_EQ(fault_in(job, kinds), "") << cpus << " CPUs";
  }
}

TEST_P(Levels, AreChosenAndSurviveASplit) {
  const Job job = bound_job(4);
  run(job, [&](Communicator& world) {
    Communicator group = world.split(0, -world.rank()).value();
    std::vector data(300'001, group.rank());
    group.all_reduce(data);
    EXPECT_EQ(std::ranges::count(data, job.ranks * (job.ranks - 1) / 2), data.size());
    EXPECT_THAT(group.last_algorithm(), testing::StartsWith("two-level"));
  });
}

TEST_P(Levels, DoNotChangeTheDocumentedOrder) {
  Job job = bound_job(4);
  job.options.reproducible = true;
  std::vector<CallKind> kinds;
  for (const Collective collective : {all_reduce, reduce_scatter, reduce, all_gather}) {
    for (const std::size_t count : {3, has_blocks(collective) ? 3001 : 70'001})
      kinds.push_back({.collective = collective, .count = count});
  }
  EXPECT_EQ(fault_in(job, kinds), "");
}

INSTANTIATE_TEST_SUITE_P(On, Levels,
                         testing::Values(Job{14, Fabric::memory}, Job{35, Fabric::memory},
                                         Job{29, Fabric::halves}),
                         testing::PrintToStringParamName());

class Pipelines : public testing::TestWithParam<Job> {};

/// Tiny chunks make more slices than there can be strands, so that a call takes several passes.
TEST_P(Pipelines, EqualTheSerialReferenceOverSeveralPasses) {
  Job job = GetParam();
  job.options.chunk_bytes = 128;
  std::vector<CallKind> kinds;
  for (const Collective collective : kCollectives) {
    const bool is_odd = kinds.size() % 2 == 1;
    kinds.push_back({.collective = collective,
                     .type = DataType::bfloat16,
                     .count = 40'001U / (has_blocks(collective) ? 2U : 1U),
                     .root = job.ranks - 1,
                     .uneven = is_odd,
                     .overlap = is_odd ? Overlap::apart : Overlap::at_own_block});
  }
  for (const Algorithm algorithm : kAlgorithms) {
    job.options.algorithm = algorithm;
    EXPECT_EQ(fault_in(job, kinds), "") << name_of(algorithm);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Pipelines,
                         testing::Values(Job{2, Fabric::apart}, Job{3, Fabric::apart},
                                         Job{4, Fabric::apart}, Job{6, Fabric::mixed}),
                         testing::PrintToStringParamName());

class LargeCollectives : public testing::TestWithParam<Job> {};

TEST_P(LargeCollectives, EqualTheSerialReferenceBeyondTheCaches) {
  const Job& job = GetParam();
  for (const Collective collective : {all_reduce, reduce_scatter, all_gather, broadcast}) {
    const std::size_t count = 3'000'001 / (has_blocks(collective) ? job.ranks : 1);
    const CallKind plain{
        .collective = collective, .type = DataType::int64, .count = count, .misalignment = 8};
    CallKind shared = plain;
    shared.allocated = 0xFFFF;
    EXPECT_EQ(fault_in(job, {plain, shared}), "");
  }
}

INSTANTIATE_TEST_SUITE_P(On, LargeCollectives, testing::ValuesIn(on_every_fabric({2, 3})),
                         testing::PrintToStringParamName());

class FullSockets : public testing::TestWithParam<Job> {};

/// Loopback accepts a whole message at once. On a real network most of a message stays in the
/// sender's buffer for a while, and the sender's later steps must not overwrite it.
TEST_P(FullSockets, ChangeNoResult) {
  const auto narrow_all_sockets = [] {
    // With room for fewer than two loopback packets, each packet would wait for a delayed ACK.
    const int bytes = 96 * 1024;
    for (int descriptor = 0; descriptor < 256; ++descriptor) {
      setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    }
  };
  Job job = GetParam();
  job.options.chunk_bytes = 1024 * kKiB;
  job.options.connections = 2;
  std::vector<CallKind> kinds;
  for (const Collective collective : kCollectives) {
    for (const Overlap overlap : {Overlap::apart, Overlap::at_own_block}) {
      kinds.push_back({.collective = collective,
                       .count = 800'001U / (has_blocks(collective) ? job.ranks : 1U),
                       .overlap = overlap});
    }
  }
  for (const Algorithm algorithm : kAlgorithms) {
    job.options.algorithm = algorithm;
    EXPECT_EQ(fault_in(job, kinds, narrow_all_sockets), "") << name_of(algorithm);
  }
}

INSTANTIATE_TEST_SUITE_P(On, FullSockets,
                         testing::Values(Job{3, Fabric::tcp}, Job{3, Fabric::mixed},
                                         Job{6, Fabric::mixed}, Job{4, Fabric::apart}),
                         testing::PrintToStringParamName());

TEST(SixteenBitFloats, AreRoundedOnce) {
  for (Job job : on_every_fabric({16})) {
    for (const Algorithm algorithm : kAlgorithms) {
      job.options.algorithm = algorithm;
      run(job, [&](Communicator& world) {
        std::vector data(100, to_bfloat16(world.rank() == 0 ? 256 : 1));
        world.all_reduce(data);
        for (const BFloat16 sum : data) ASSERT_EQ(to_float(sum), 272) << name_of(algorithm);
      });
    }
  }
}

TEST(CrowdedHost, GivesExactSumsWhenItsGroupsTakeTurns) {
  constexpr int kRanks = 50;
  constexpr int kCount = 700'001;
  Job job{.ranks = kRanks, .cpus = std::vector(kRanks, 0)};
  std::fill_n(job.cpus.begin(), kRanks / 2, 1);
  run(job, [](Communicator& world) {
    std::vector<int> data(kCount);
    std::iota(data.begin(), data.end(), world.rank());
    world.all_reduce(data);
    EXPECT_EQ(world.last_algorithm(), "two-level (halving-doubling)");
    std::vector<int> greatest(kCount);
    world.start_all_reduce(data, greatest, Op::max).wait();
    for (int at = 0; at < kCount; ++at)
      ASSERT_EQ(greatest[at], (kRanks * at) + (kRanks * (kRanks - 1) / 2));
  });
}

TEST(SharedCpus, GiveExactSumsInARingThatAlternatesBetweenThem) {
  constexpr int kCount = 700'001;
  run({.ranks = 5, .cpus = {0, 0, 0, 1, 1}}, [](Communicator& world) {
    std::vector<int> data(kCount);
    std::iota(data.begin(), data.end(), world.rank());
    world.all_reduce(data);
    EXPECT_EQ(world.last_algorithm(), "ring");
    for (int at = 0; at < kCount; ++at) ASSERT_EQ(data[at], (5 * at) + 10);
  });
}

TEST(SharedCpus, GiveTheSameBitsWhicheverRankLeads) {
  run({.ranks = 6, .cpus = {0, 0, 1, 1, 2, 2}}, [](Communicator& world) {
    std::mt19937 random(world.rank());
    for (const int count : {1, 300, 30'001}) {
      std::vector<float> data(count);
      for (float& value : data) value = std::lognormal_distribution<float>(0, 5)(random);
      std::vector<float> first(count);
      std::vector<float> second(count);
      world.all_reduce(data, first);
      world.start_all_reduce(data, second).wait();
      EXPECT_THAT(world.last_algorithm(), ::testing::StartsWith("two-level"));
      EXPECT_EQ(first, second);
    }
  });
}

TEST(SharedCpus, EqualTheSerialReference) {
  EXPECT_TRUE(rc::check([] {
    Job job{.ranks = *rc::gen::element(4, 7, 12)};
    const int cpus = *rc::gen::element(1, 2, 3);
    for (int rank = 0; rank < job.ranks; ++rank) job.cpus.push_back(*below(cpus));
    check_random_calls(job);
  }));
}

}  // namespace
}  // namespace ringway::test
