// Tests a federation. The coordinator and its parties run as threads, over TLS on loopback.
#include <unistd.h>

#include <filesystem>
#include <future>
#include <latch>
#include <numeric>

#include "base/format.hpp"
#include "federation/protocol.hpp"
#include "os/socket_io.hpp"
#include "support/columns.hpp"
#include "support/gpu.hpp"
#include "support/payloads.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

class Federation : public testing::Test {
 protected:
  static constexpr std::array kNames{"north", "east", "south", "west", "isle"};

  void SetUp() override {
    std::filesystem::create_directory(folder);
    certify("ours", "127.0.0.1", "north east south west isle stranger");
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  void certify(const char* authority, const char* host, const char* parties) const {
    const std::string command =
        fmt::format("examples/certificates.sh '{}/{}' {} {}", folder, authority, host, parties);
    ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(*-mt-unsafe, *-command-processor)
  }

  /// `who` is a path such as "ours/north". The credentials always trust the authority "ours".
  [[nodiscard]] transport::Credentials credentials_of(const std::string& who) const {
    return {folder + "/" + who + ".pem", folder + "/" + who + ".key",
            folder + "/ours/authority.pem"};
  }

  [[nodiscard]] Options options_with(const transport::Credentials& files) const {
    return {.timeout = timeout,
            .payload_limit = 4'000'000,
            .coordinator = address.c_str(),
            .certificate = files.certificate.c_str(),
            .key = files.key.c_str(),
            .authority = files.authority.c_str(),
            .nccl = nccl};
  }

  [[nodiscard]] Communicator join(const std::string& who) const {
    return Communicator::from_environment(options_with(credentials_of(who)));
  }

  void start(int parties, const std::string& who = "ours/coordinator") {
    coordinator = std::make_unique<Coordinator>(
        address, std::vector<std::string>(kNames.begin(), kNames.begin() + parties),
        options_with(credentials_of(who)));
    coordinator->add({"bracket", bracket});
    coordinator->add({"concatenate", concatenate});
    coordinator->add({"complain", [](ByteView, ByteView right) -> Bytes {
                        throw std::runtime_error(text_of(right));
                      }});
    coordinator->add(quantiles_merge());
    coordinator_outcome =
        std::async(std::launch::async, [this] { return error_of([&] { coordinator->run(); }); });
  }

  /// Runs `body` on each party. No party disconnects before all have their outcome.
  std::vector<Outcome> run_parties(int parties, const Body& body) {
    std::vector<Outcome> outcomes(parties);
    std::latch all_done(parties);
    on_threads(parties, [&](int rank) {
      std::optional<Communicator> world;
      outcomes[rank] =
          error_of([&] { body(world.emplace(join(std::string("ours/") + kNames.at(rank)))); });
      all_done.arrive_and_wait();
    });
    return outcomes;
  }

  void expect_success(int parties, const Body& body) {
    start(parties);
    EXPECT_THAT(run_parties(parties, body), Each(testing::Eq(std::nullopt)));
    EXPECT_THAT(coordinator_outcome.get(), testing::Eq(std::nullopt));
  }

  std::string folder = fmt::format("{}ringway-federation-{}", testing::TempDir(), getpid());
  Port port;
  std::string address = port.address();
  std::chrono::milliseconds timeout = 60s;
  const char* nccl = nullptr;
  std::unique_ptr<Coordinator> coordinator;
  std::future<Outcome> coordinator_outcome;
};

class GpuFederation : public Federation, public testing::WithParamInterface<Place> {
 protected:
  void SetUp() override {
    choose(GetParam());
    Federation::SetUp();
  }
};

TEST_P(GpuFederation, DevicePayloadsGoThroughTheHostAndNeverThroughNccl) {
  nccl = "/nowhere.so";
  std::mt19937_64 random(1);
  const Column column = random_column(random, 30'000);
  expect_success(3, [&](Communicator& world) {
    const Gpu gpu;
    const int rank = world.rank();
    const OnGpu in(gpu, std::vector{rank, 10, 20});
    const OnGpu out(gpu, std::vector{0, 0, 0});
    world.all_reduce(in.span(), out.span(), Op::sum, gpu.stream());
    EXPECT_THAT(out.values(), testing::ElementsAre(3, 30, 60));
    world.start_broadcast(in.span(), 2, gpu.stream()).wait();
    EXPECT_THAT(in.values(), testing::ElementsAre(2, 10, 20));
    EXPECT_THAT(error_of([&] { world.all_gather(in.span().first(1), out.span(), gpu.stream()); }),
                fails_with(ErrorCode::unsupported, "refused in a federation"));

    DeviceBytes payload = gpu.upload(bytes_of(std::to_string(rank)));
    world.all_reduce_v(payload.view(), payload, {}, gpu.stream(), "bracket");
    EXPECT_EQ(text_of(gpu.download(payload.view())), "((0+1)+2)");
    gpu.with_copy(column.rows(rank * 10'000, (rank + 1) * 10'000), [&](const Table& table) {
      EXPECT_EQ(
          ExactRanks(column).fault_in(quantiles(world, table, {.bins = 16}, gpu.stream()), 16), "");
    });
  });
}

INSTANTIATE_TEST_SUITE_P(On, GpuFederation, gpu_places(), testing::PrintToStringParamName());

TEST_F(Federation, TheCertificateDecidesTheRank) {
  start(3);
  on_threads(3, [&](int rank) {
    const Communicator world = join(std::string("ours/") + kNames.at(rank));
    EXPECT_TRUE(world.is_federated());
    EXPECT_EQ(world.rank(), rank);
    EXPECT_EQ(world.size(), 3);
    EXPECT_EQ(world.host(2), "south");
  });
  EXPECT_THAT(coordinator_outcome.get(), testing::Eq(std::nullopt));
}

TEST_F(Federation, ReducesAndBroadcastsAnyCount) {
  for (const int parties : {1, 2, 5}) {
    expect_success(parties, [&](Communicator& world) {
      for (const std::size_t count : {0, 1, 65'536, 1'000'003}) {
        const auto times = [&](int factor) {
          std::vector<int> multiples(count);
          for (std::size_t index = 0; index < count; ++index) multiples[index] = index * factor;
          return multiples;
        };
        const std::vector<int> sum = times(parties * (parties + 1) / 2);
        std::vector<int> data = times(world.rank() + 1);
        std::vector<int> out(count);
        world.reduce(data, out, parties - 1);
        EXPECT_TRUE(out == (world.rank() == parties - 1 ? sum : times(0)));
        const Pending pending = world.start_all_reduce(data, out, Op::max);
        world.all_reduce(data);
        EXPECT_TRUE(pending.done() && out == times(parties) && data == sum);
        data = times(world.rank() + 1);
        world.broadcast(data, parties / 2);
        EXPECT_TRUE(data == times((parties / 2) + 1));
      }
      const Buffer buffer = world.allocate(sizeof(BFloat16));
      buffer.as<BFloat16>()[0] = to_bfloat16(static_cast<float>(world.rank()));
      world.all_reduce(buffer.as<BFloat16>(), Op::average);
      EXPECT_EQ(to_float(buffer.as<BFloat16>()[0]), (parties - 1) / 2.0);
      world.barrier();
      world.close();
    });
  }
}

TEST_F(Federation, MergesByNameInTheDocumentedTree) {
  expect_success(5, [](Communicator& world) {
    const Bytes merged =
        world.all_reduce_v(bytes_of(std::to_string(world.rank())), NamedMerge{"bracket"});
    EXPECT_EQ(text_of(merged), "(((0+1)+2)+(3+4))");
    const auto payload = [](int rank) { return pattern(rank % 3 * 700'001UL, rank); };
    Bytes expected;
    for (int rank = 0; rank < 5; ++rank) expected = concatenate(expected, payload(rank));
    EXPECT_TRUE(world.all_reduce_v(payload(world.rank()), NamedMerge{"concatenate"}) == expected);
  });
}

TEST_F(Federation, QuantilesGiveCutsAndNeverTheSummary) {
  Column column{std::vector<double>(30'000)};
  std::iota(column.values.begin(), column.values.end(), 0);
  expect_success(3, [&](Communicator& world) {
    const Table mine = column.rows(10'000UL * world.rank(), 10'000UL * (world.rank() + 1));
    EXPECT_EQ(ExactRanks(column).fault_in(quantiles(world, mine, {.bins = 4}), 4), "");
    // Asking for the merge directly gives no more: a count, and three figures for each cut.
    Sketch sketch(1, {.bins = 4});
    sketch.add(mine);
    EXPECT_EQ(world.all_reduce_v(sketch.serialize(), NamedMerge{"quantiles"}).size(),
              8 + (3 * 3 * 8));
  });
}

TEST_F(Federation, RefusesCallsThatWouldRevealAnInput) {
  expect_success(2, [](Communicator& world) {
    std::array one{0};
    std::array two{0, 0};
    const int other = 1 - world.rank();
    const std::vector<std::function<void()>> calls{
        [&] { world.all_gather(one, two); }, [&] { world.all_to_all(two, two); },
        [&] { world.gather(one, two, 0); },  [&] { world.scatter(two, one, 0); },
        [&] { world.send(one, other); },     [&] { world.start_receive(one, other).wait(); }};
    for (const auto& call : calls) {
      EXPECT_THAT(error_of(call),
                  fails_with(ErrorCode::unsupported, "one party's input to another"));
    }
    EXPECT_THAT(error_of([&] { std::ignore = world.all_reduce_v({}, concatenate); }),
                fails_with(ErrorCode::unsupported, "no name"));
    EXPECT_THAT(error_of([&] { std::ignore = world.split(0); }),
                fails_with(ErrorCode::unsupported, "split"));
    world.close();
  });
}

TEST_F(Federation, OnlyTheCoordinatorLearnsTheDetailsOfAFailure) {
  struct Case {
    Body call;
    ErrorCode code;
    std::string for_all;
    std::string secret;
  };
  const auto merging = [](const char* name, const Bytes& payload) {
    return [=](Communicator& world) {
      std::ignore = world.all_reduce_v(world.rank() == 1 ? payload : Bytes{}, NamedMerge{name});
    };
  };
  const std::vector<Case> cases{
      {merging("complain", bytes_of("secret")), ErrorCode::merge_failed, "ranks 0 and 1", "secret"},
      {merging("secret", {}), ErrorCode::unsupported, "its merges are: bracket, complain",
       "secret"},
      {merging("bracket", Bytes(4'000'001)), ErrorCode::too_large, "rank 1 (east)", "4000001"},
      {[](Communicator& world) {
         world.all_reduce(std::vector<int>(world.rank() == 1 ? 7777 : 1));
       },
       ErrorCode::mismatch, "rank 1 (east) made a different call", "7777"},
      {[](Communicator& world) {
         if (world.rank() == 1) world.abort("secret");
         world.barrier();
       },
       ErrorCode::aborted, "rank 1 (east) aborted", "secret"}};
  for (const auto& [call, code, for_all, secret] : cases) {
    start(3);
    EXPECT_THAT(run_parties(3, call),
                Each(AllOf(fails_with(code, for_all), Not(fails_with(code, secret)))));
    EXPECT_THAT(coordinator_outcome.get(), fails_with(code, secret));
  }
}

TEST_F(Federation, AnAbortEndsALargeCallThatStillWaitsForAnother) {
  start(3);
  std::latch aborted(2);
  const auto outcomes = run_parties(3, [&](Communicator& world) {
    std::vector<float> data(4'000'000);
    if (world.rank() == 2) aborted.wait();
    Pending pending = world.start_all_reduce(data);
    if (world.rank() == 0) {
      std::this_thread::sleep_for(100ms);
      world.abort();
    }
    std::ignore = error_of([&] { pending.wait(); });
    if (world.rank() != 2) aborted.count_down();
    pending.wait();
  });
  EXPECT_THAT(outcomes, Each(blames(ErrorCode::aborted, {0})));
}

TEST_F(Federation, APartyThatLeavesOrStallsIsNamed) {
  start(3);
  const auto others = [](const std::vector<Outcome>& all) { return std::vector{all[0], all[2]}; };
  EXPECT_THAT(others(run_parties(3,
                                 [](Communicator& world) {
                                   if (world.rank() != 1) return world.barrier();
                                   const Communicator leaving = std::move(world);
                                 })),
              Each(blames(ErrorCode::peer_lost, {1})));
  EXPECT_THAT(coordinator_outcome.get(), blames(ErrorCode::peer_lost, {1}));

  timeout = 2s;
  start(3);
  EXPECT_THAT(others(run_parties(3,
                                 [](Communicator& world) {
                                   if (world.rank() != 1) world.barrier();
                                 })),
              Each(blames(ErrorCode::timeout, {1})));
  EXPECT_THAT(coordinator_outcome.get(), blames(ErrorCode::timeout, {1}));

  start(3);
  EXPECT_THAT(run_parties(2, [](Communicator&) {}), Each(blames(ErrorCode::timeout, {2})));
}

TEST_F(Federation, APartyThatGaveUpWaitingIsNotBlamedForTheAbsentOne) {
  timeout = 2s;
  start(2);
  timeout = 500ms;
  EXPECT_THAT(run_parties(1, [](Communicator&) {}), Each(blames(ErrorCode::timeout, {1})));
  EXPECT_THAT(coordinator_outcome.get(), blames(ErrorCode::timeout, {1}));
}

TEST_F(Federation, APartyThatWasIdleLearnsOfAFailureAfterTheCoordinatorHasGone) {
  start(1);
  Communicator world = join("ours/north");
  coordinator->abort();
  EXPECT_THAT(coordinator_outcome.get(), fails_with(ErrorCode::aborted, "the coordinator aborted"));
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(error_of([&] { world.all_reduce(std::vector<int>(100'000)); }),
                fails_with(ErrorCode::aborted, "the coordinator aborted"));
  }
}

TEST_F(Federation, UnauthorizedConnectionsAreRefusedWithoutHarm) {
  certify("theirs", "127.0.0.1", "north");
  start(2);
  const auto joining = [&](const char* who) { return error_of([&] { std::ignore = join(who); }); };
  const os::FileDescriptor silent = os::start_connect(os::Address::parse(address));
  transport::FramedSocket plain(os::start_connect(os::Address::parse(address)));
  plain.send("no TLS at all");
  EXPECT_THAT(joining("ours/stranger"),
              fails_with(ErrorCode::invalid_argument, "not in the list of parties"));
  EXPECT_THAT(joining("theirs/north"), fails_with(ErrorCode::peer_lost, "TLS"));
  EXPECT_THAT(joining("ours/coordinator"), fails_with(ErrorCode::peer_lost, "TLS"));

  // Two threads join as "north". The second is refused, and only then does "east" join.
  std::promise<Outcome> second;
  std::future<Outcome> refusal = second.get_future();
  on_threads(3, [&](int index) {
    if (index == 2) refusal.wait();
    if (const Outcome outcome = joining(index == 2 ? "ours/east" : "ours/north"))
      second.set_value(outcome);
  });
  EXPECT_THAT(refusal.get(), fails_with(ErrorCode::invalid_argument, "has already joined"));
  EXPECT_THAT(coordinator_outcome.get(), testing::Eq(std::nullopt));
}

TEST_F(Federation, APartySendsAServerNameButNeverAnAddress) {
  const auto tls = transport::TlsContext::load(credentials_of("ours/north"));
  const os::FileDescriptor listener = os::listen_at(os::Address::parse(address));
  for (const std::string host : {"coordinator.example", "127.0.0.1"}) {
    const os::FileDescriptor client = os::start_connect(os::Address::parse(address));
    ASSERT_EQ(os::await_connection(client, 5s), "");
    tls->connect(client.get(), host)->write("x");
    std::array events{os::PollEvent::readable(listener.get())};
    os::wait_for(events, 5s);
    const os::FileDescriptor server = os::accept_from(listener);
    events = {os::PollEvent::readable(server.get())};
    os::wait_for(events, 5s);
    std::string hello(4096, '\0');
    ASSERT_GT(os::receive_some(server.get(), std::as_writable_bytes(std::span{hello})).bytes, 0);
    EXPECT_EQ(hello.find(host) != std::string::npos, host != "127.0.0.1");
  }
}

TEST_F(Federation, APartyChecksTheCoordinator) {
  certify("theirs", "127.0.0.1", "north");
  for (const char* impostor : {"theirs/coordinator", "ours/east"}) {
    start(1, impostor);
    EXPECT_THAT(error_of([&] { std::ignore = join("ours/north"); }),
                fails_with(ErrorCode::peer_lost, "certificate verify failed"));
    coordinator->abort();
    coordinator_outcome.wait();
  }
  start(1);
  address.replace(0, address.find(':'), "localhost");
  EXPECT_THAT(error_of([&] { std::ignore = join("ours/north"); }),
              fails_with(ErrorCode::peer_lost, "mismatch"));
  coordinator->abort();
}

TEST_F(Federation, TheCoordinatorItselfRefusesWhatAPartyMustNotAsk) {
  const auto request = [](call::Signature call, std::size_t bytes) {
    return bootstrap::encode({{"call", call.words()}, {"bytes", bytes}});
  };
  for (const std::string& message :
       {request({.count = 1, .collective = Collective::all_gather}, 4),
        request({.count = 1, .collective = Collective::send}, 4),
        request({.count = 1, .collective = Collective::all_reduce, .type = 99}, 4),
        request({.count = 1, .collective = Collective::all_reduce}, 5),
        request({.count = 1, .detail = 1UL << 32U, .collective = Collective::broadcast}, 0),
        request({.collective = Collective{200}}, 0), std::string("[]"), std::string()}) {
    start(1);
    const auto tls = transport::TlsContext::load(credentials_of("ours/north"));
    os::FileDescriptor socket = os::start_connect(os::Address::parse(address));
    auto session = tls->connect(socket.get(), "127.0.0.1");
    transport::FramedSocket connection(std::move(socket), std::move(session));
    connection.send(
        bootstrap::encode({{"protocol", federation::kProtocol}, {"timeout_ms", 60'000}}));
    connection.send(message);
    std::string replies;
    for (int round = 0; round < 3000 && replies.find("failure") == std::string::npos; ++round) {
      os::PollEvent event = connection.event();
      os::wait_for({&event, 1}, 10ms);
      connection.flush();
      replies += connection.receive(kMiB).value_or("");
    }
    EXPECT_THAT(replies, HasSubstr("violated the protocol"));
    connection.release();
    EXPECT_THAT(coordinator_outcome.get(), blames(ErrorCode::mismatch, {0}));
  }
}

TEST_F(Federation, WrongSettingsAreNamed) {
  const auto joining = [&](const transport::Credentials& files) {
    return error_of([&] { Communicator::from_environment(options_with(files)); });
  };
  const auto [certificate, key, authority] = credentials_of("ours/north");
  const auto refused = [](const char* text) {
    return fails_with(ErrorCode::invalid_argument, text);
  };
  EXPECT_THAT(joining({certificate, "", authority}), refused("RINGWAY_KEY"));
  EXPECT_THAT(joining({"absent.pem", key, authority}), refused("No such file"));
  EXPECT_THAT(joining({certificate, credentials_of("ours/east").key, authority}),
              refused("east.key"));
  EXPECT_THAT(joining({certificate, key, key}), refused("an authority's PEM certificate"));
  EXPECT_THAT(error_of([&] { Communicator::from_environment({.certificate = "x.pem"}); }),
              refused("RINGWAY_COORDINATOR is not"));
  EXPECT_THAT(error_of([&] { Communicator::connect(0, 1, "", {.coordinator = "x:1"}); }),
              refused("from_environment"));
  EXPECT_THAT(error_of([&] { const Coordinator twins(address, {"a", "a"}); }),
              refused("two parties"));
  timeout = 50ms;
  EXPECT_THAT(joining({certificate, key, authority}),
              fails_with(ErrorCode::timeout, "Connection refused"));
}

}  // namespace
}  // namespace ringway::test
