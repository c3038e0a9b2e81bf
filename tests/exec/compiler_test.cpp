// Tests the programs that the compiler makes, without running them.
#include "exec/compiler.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ringway/error.hpp>

#include "schedule/algorithms.hpp"

namespace ringway::exec {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

/// A call on hosts that have `ranks_per_host` ranks each, except that the last may have fewer.
struct CompiledCall {
  Collective collective = Collective::all_reduce;
  schedule::Method method{.pattern = Algorithm::ring};
  int ranks = 4;
  int ranks_per_host = 4;
  Workload workload{DataType::float32, Op::sum, 1000, {}, {}, false};
  std::size_t message_bytes = 64 * kKiB;
  std::size_t window_bytes = 0;

  [[nodiscard]] schedule::Schedule make_schedule() const {
    std::vector<int> hosts(ranks);
    for (int rank = 0; rank < ranks; ++rank) hosts[rank] = rank / ranks_per_host;
    return schedule::make_schedule(
        collective, method,
        std::make_shared<const schedule::Placement>(schedule::Placement::from_labels(hosts)));
  }
  [[nodiscard]] RankContext context(int rank) const {
    RankContext context{
        rank, std::vector(ranks, kRemote), {message_bytes, window_bytes, ranks_per_host > 1}, kMiB};
    for (int other = 0; other < ranks; ++other) {
      if (other / ranks_per_host != rank / ranks_per_host) continue;
      context.local_ranks[other] = other % ranks_per_host;
    }
    return context;
  }
  [[nodiscard]] Program program(int rank) const {
    return compile(make_schedule(), workload, context(rank));
  }
};

/// Calls `visit(instruction, slice, skipped)` in the order of the executor.
template <class Visit>
void for_each_step(const Program& program, const Visit& visit) {
  for (schedule::Cursor cursor; cursor.pass() < program.passes;
       cursor.advance(program.instructions, program.passes, program.strands)) {
    const Instruction& instruction = program.instructions[cursor.step()];
    const std::size_t slice = cursor.slice(instruction.lag, program.strands);
    if (slice < program.slices) visit(instruction, slice, slice * program.stride);
  }
}

std::vector<CompiledCall> random_calls() {
  using enum Algorithm;
  std::mt19937 random(14);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  std::vector<CompiledCall> calls(400);
  for (CompiledCall& call : calls) {
    call.collective =
        pick(std::array{Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter,
                        Collective::broadcast, Collective::reduce, Collective::all_to_all});
    call.method = {pick(std::array{ring, tree, halving_doubling, one_shot, two_shot}),
                   random() % 2 == 0};
    call.ranks = 2 + static_cast<int>(random() % 7);
    call.ranks_per_host = 1 + static_cast<int>(random() % call.ranks);
    call.workload.type = pick(std::array{DataType::uint8, DataType::bfloat16, DataType::float64});
    call.workload.count = random() % pick(std::array{3, 100, 3000});
    call.message_bytes = pick(std::array{kKiB, 4 * kKiB, 64 * kKiB});
    call.window_bytes = random() % 4 * 2 * kKiB;
  }
  return calls;
}

TEST(Compiler, RefillsNoSlotThatARingHasPassedOn) {
  CompiledCall call;
  call.workload.count = kMiB;
  for (const int ranks : {2, 3, 4}) {
    call.ranks = ranks;
    EXPECT_EQ(call.program(0).instructions.back().refills, ranks == 2) << ranks;
  }
}

TEST(Compiler, MakesBothEndsOfEveryLinkAgreeOnItsMessages) {
  for (const CompiledCall& call : random_calls()) {
    std::map<std::pair<int, int>, std::vector<std::size_t>> sent;
    std::map<std::pair<int, int>, std::vector<std::size_t>> received;
    for (int rank = 0; rank < call.ranks; ++rank) {
      const int first_neighbour = rank - (rank % call.ranks_per_host);
      for_each_step(call.program(rank), [&](const Instruction& step, auto slice, auto skipped) {
        std::size_t count = 0;
        for (const Extent& extent : step.extents) count += extent.count(skipped);
        if (count == 0 && slice > 0) return;
        std::vector<int> targets = step.network_targets;
        for (const int local : step.shm.receivers) targets.push_back(first_neighbour + local);
        for (const int to : targets) {
          sent[{rank, to}].push_back(count * step.element_bytes);
          EXPECT_LE(count * step.element_bytes, call.message_bytes);
        }
        for (const auto [local, element_bytes] : step.shm.senders) {
          received[{first_neighbour + local, rank}].push_back(count * element_bytes);
        }
        for (const Instruction::Source& source : step.sources) {
          if (source.from != Instruction::From::network) continue;
          received[{source.rank, rank}].push_back(count * source.element_bytes);
        }
      });
    }
    EXPECT_FALSE(sent.empty());
    ASSERT_EQ(sent, received) << describe(call.collective, call.method);
  }
}

void count_finals(const Instruction& step, std::size_t first, std::size_t count,
                  std::vector<int>& writes) {
  for (std::size_t at = first; at < first + count; ++at) {
    ASSERT_EQ(writes.at(at), 0) << "A final result is overwritten.";
    if (!step.is_partial) ++writes[at];
  }
}

TEST(Compiler, WritesEachFinalResultOnceAndStaysInsideTheBuffers) {
  for (const CompiledCall& call : random_calls()) {
    for (int rank = 0; rank < call.ranks; ++rank) {
      const Program program = call.program(rank);
      std::vector<int> writes(program.output_count);
      for_each_step(program, [&](const Instruction& step, auto /*slice*/, auto skipped) {
        const bool reads_input = std::ranges::count(step.sources, Instruction::From::input,
                                                    &Instruction::Source::from) > 0;
        for (const Extent& extent : step.extents) {
          const std::size_t count = extent.count(skipped);
          if (count == 0) continue;
          if (reads_input) EXPECT_LE(extent.input + skipped + count, program.input_count);
          if (step.to_scratch) {
            EXPECT_LE((extent.scratch + count) * program.partial_bytes, program.scratch_bytes);
          }
          if (step.to_output) count_finals(step, extent.output + skipped, count, writes);
        }
      });
      ASSERT_THAT(writes, Each(1)) << describe(call.collective, call.method);
    }
  }
}

TEST(Compiler, BoundsTheWorkspaceAndTheProgramWhateverTheCount) {
  CompiledCall call{.method = {.pattern = Algorithm::halving_doubling}, .ranks_per_host = 1};
  const std::size_t instructions = call.program(0).instructions.size();
  call.workload.count = std::size_t{1} << 40U;
  call.message_bytes = 64 * kMiB;
  const Program program = call.program(0);
  EXPECT_EQ(program.instructions.size(), instructions);
  EXPECT_LE(program.scratch_areas * program.scratch_bytes, schedule::kWorkspaceLimit);
  EXPECT_GE(program.slices * program.stride, call.workload.count);

  call.window_bytes = 8 * kMiB;
  for (call.message_bytes = kKiB; call.message_bytes <= 64 * kMiB; call.message_bytes *= 4) {
    const Program pipelined = call.program(0);
    EXPECT_GE(pipelined.strands, 2);
    EXPECT_LE(pipelined.scratch_areas * pipelined.scratch_bytes, 4 * call.window_bytes);
  }
}

TEST(Compiler, CutsTheSameChunksWhateverTheWindow) {
  for (CompiledCall call : random_calls()) {
    const Program pipelined = call.program(0);
    call.window_bytes = 0;
    EXPECT_EQ(pipelined.stride, call.program(0).stride);
    EXPECT_EQ(pipelined.slices, call.program(0).slices);
  }
}

TEST(Compiler, KeepsAWindowInFlightOnARing) {
  CompiledCall call{.ranks_per_host = 1, .window_bytes = kMiB};
  for (call.workload.count = 2 * kMiB; call.workload.count < kGiB;
       call.workload.count += call.workload.count / 3) {
    const Program program = call.program(0);
    EXPECT_GE(program.strands * program.max_message_bytes, call.window_bytes * 0.9);
  }
}

TEST(Compiler, ChoosesTheCheapestPathThatServes) {
  CompiledCall call{.method = {.pattern = Algorithm::one_shot}};
  call.workload.count = transport::kSmallSlotBytes / sizeof(float);
  const auto on = [](Path path) { return Field(&Instruction::path, path); };
  EXPECT_THAT(call.program(0).instructions, ElementsAre(on(Path::small_fan_out), on(Path::small)));
  ++call.workload.count;
  EXPECT_THAT(call.program(0).instructions, Each(Field(&Instruction::path, Path::shm)));
  EXPECT_THAT(call.program(0).network_peers, IsEmpty());
  CompiledCall ring = call;
  ring.method.pattern = Algorithm::ring;
  ring.workload.count *= ring.ranks;
  EXPECT_EQ(ring.program(0).instructions.front().path, Path::send);
  EXPECT_EQ(ring.program(0).instructions.back().path, Path::receive);

  call.ranks_per_host = 2;
  const Program program = call.program(0);
  EXPECT_EQ(program.instructions.back().path, Path::general);
  EXPECT_EQ(program.network_peers, (std::vector{2, 3}));
  EXPECT_EQ(program.shm_receivers, std::vector{1});
}

TEST(Compiler, KnowsTheShapesOfSmallSteps) {
  const auto paths = [](Collective collective, Op op, int rank) {
    CompiledCall call{collective, {.pattern = Algorithm::one_shot}, 2};
    call.workload.op = op;
    std::vector<Path> found;
    const Program program = call.program(rank);
    found.reserve(program.instructions.size());
    for (const Instruction& made : program.instructions) found.push_back(made.path);
    return found;
  };
  using enum Path;
  EXPECT_THAT(paths(Collective::all_reduce, Op::sum, 0), ElementsAre(small_send, small_pair));
  EXPECT_THAT(paths(Collective::all_reduce, Op::average, 0), ElementsAre(small_send, small));
  EXPECT_THAT(paths(Collective::broadcast, Op::sum, 1), ElementsAre(small_receive));
  EXPECT_THAT(paths(Collective::all_to_all, Op::sum, 1),
              ElementsAre(small_send, small_copy, small_receive));
}

TEST(Compiler, KeepsPartialSumsWideAndDividesAnAverageOnce) {
  CompiledCall call;
  call.workload.type = DataType::bfloat16;
  call.workload.op = Op::average;
  const Program program = call.program(1);
  for (const Instruction& step : program.instructions) {
    const bool is_partial_sum = step.sources.size() > 1 && !step.to_output;
    EXPECT_EQ(step.element_bytes, is_partial_sum ? 4 : 2);
    EXPECT_EQ(step.wide, is_partial_sum);
  }
  EXPECT_EQ(std::ranges::count(program.instructions, call.ranks, &Instruction::divisor), 1);
}

TEST(Compiler, DoesNotExposeAnInputThatTheCallOverwrites) {
  CompiledCall call{.method = {.pattern = Algorithm::one_shot}};
  EXPECT_TRUE(call.program(0).instructions.front().result_stays);
  EXPECT_TRUE(call.program(0).accepts_puts);
  call.workload.in_place = true;
  EXPECT_FALSE(call.program(0).instructions.front().result_stays);
  EXPECT_FALSE(call.program(0).accepts_puts);
}

TEST(Compiler, PrefetchesALongInputInPlaceAndStreamsIfASliceLeavesTheCache) {
  CompiledCall call;
  call.workload.in_place = true;
  call.workload.count = 4 * kMiB;
  EXPECT_EQ(call.program(0).instructions.front().prefetched, 0);
  EXPECT_FALSE(call.program(0).streams);
  call.ranks = call.ranks_per_host = 16;
  EXPECT_TRUE(call.program(0).streams);
}

TEST(Compiler, SendsInPortionsOnlyToAReceiverThatHasNothingElseToDo) {
  CompiledCall call{Collective::broadcast};
  call.workload.count = call.message_bytes / sizeof(float);
  EXPECT_EQ(call.program(0).instructions.back().portion, call.workload.count / 4);
  RankContext crowded = call.context(0);
  crowded.oversubscribed = true;
  EXPECT_EQ(compile(call.make_schedule(), call.workload, crowded).instructions.back().portion, 0);
  call.collective = Collective::all_gather;
  EXPECT_THAT(call.program(0).instructions, Each(Field(&Instruction::portion, 0)));
}

TEST(Compiler, RefusesAScheduleWithASwitch) {
  const CompiledCall call;
  schedule::Schedule schedule = call.make_schedule();
  schedule.switches = 1;
  EXPECT_THAT([&] { compile(schedule, call.workload, call.context(0)); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::unsupported)));
}

}  // namespace
}  // namespace ringway::exec
