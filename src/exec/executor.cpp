#include "exec/executor.hpp"

#include <cstring>
#include <optional>
#include <utility>

#include "exec/small_steps.hpp"

namespace ringway::exec {
namespace {

constexpr auto kNoObserver = [](const Instruction& /*instruction*/, std::size_t /*slice*/) {};

/// Each path is one function with all its calls inlined, so that the runner lives in registers.
template <Path kPath>
[[gnu::flatten, gnu::noinline]] bool try_run_on(Resources& resources, Run& run,
                                                const Instruction& instruction, std::size_t slice) {
  return InstructionRunner<kPath>(resources, run, instruction, slice).try_run();
}

bool try_run(Resources& resources, Run& run, const Instruction& instruction, std::size_t slice) {
  const Path path = instruction.path;
  if (path == Path::send) return try_run_on<Path::send>(resources, run, instruction, slice);
  if (path == Path::receive) return try_run_on<Path::receive>(resources, run, instruction, slice);
  if (path == Path::shm) return try_run_on<Path::shm>(resources, run, instruction, slice);
  return try_run_on<Path::general>(resources, run, instruction, slice);
}

[[gnu::always_inline]] inline bool try_run_small(Resources& resources, Run& run,
                                                 const Instruction& instruction) {
  SmallStep step(resources, run, instruction);
  const Path path = instruction.path;
  if (path == Path::small_send) return step.try_send<1>();
  if (path == Path::small_receive) return step.try_receive();
  if (path == Path::small_pair) return step.try_reduce_pair();
  if (path == Path::small_copy) return step.copy();
  if (path == Path::small_fan_out) return step.try_send<std::dynamic_extent>();
  return try_run_on<Path::small>(resources, run, instruction, 0);
}

// The input is part of the output here, so it is writable.
[[gnu::noinline]] void move_input(Run& run) {
  std::memmove(const_cast<std::byte*>(run.input), std::exchange(run.move_input_from, nullptr),
               run.input_bytes().size());
}

[[gnu::noinline]] void move_output(const Run& run) {
  std::memmove(run.move_output_to, run.output, run.output_bytes().size());
}

}  // namespace

Executor::Executor(Links& links, transport::SharedHeap& heap, control::Watchdog& watchdog,
                   int ranks, bool oversubscribed, transport::DirectReads direct_reads,
                   Tracer* tracer)
    : resources_{.links = links,
                 .watchdog = watchdog,
                 .shm = {.links = links.shm(),
                         .heap = heap,
                         .oversubscribed = oversubscribed,
                         .direct = {links.shm(), links.neighbours(), direct_reads}},
                 .workspace = {ranks, links.neighbours()}},
      tracer_(tracer) {}

template <class Observer>
[[gnu::always_inline]] inline bool Executor::advance(Run& run, std::size_t max_steps,
                                                     const Observer& after_step) {
  const Program& program = *run.program;
  if (!run.begun) begin(run);
  resources_.links.flush();
  const std::span instructions{program.instructions};
  for (schedule::Cursor& cursor = run.cursor; cursor.pass() < program.passes;
       cursor.advance(instructions, program.passes, program.strands)) {
    const Instruction& instruction = instructions[cursor.step()];
    if (cursor.step() == 0) resources_.watchdog.throw_if_failed();
    if (const std::size_t slice = cursor.slice(instruction.lag, program.strands);
        slice < program.slices) {
      if (max_steps == 0) return run.await_nobody();
      if (max_steps != kAllSteps && !run.shm.lends) --max_steps;
      if (!try_run(resources_, run, instruction, slice)) return false;
      after_step(instruction, slice);
      if (instruction.starts_round) resources_.links.flush();
    }
  }
  return try_finish(run);
}

/// A small program shares no buffer and uses no scratch, so it needs neither `begin` nor
/// `try_finish`.
template <class Observer>
[[gnu::always_inline]] inline bool Executor::advance_small(Run& run, const Observer& after_step) {
  if (run.move_input_from != nullptr) move_input(run);
  resources_.watchdog.throw_if_failed();
  const Program& program = *run.program;
  const auto first = program.instructions.begin();
  for (auto next = first + run.small_steps_done; next != program.instructions.end(); ++next) {
    if (!try_run_small(resources_, run, *next)) {
      if (next - first != run.small_steps_done) ++resources_.links.progress();
      run.small_steps_done = next - first;
      return false;
    }
    after_step(*next, 0);
  }
  ++resources_.links.progress();
  if (run.move_output_to != nullptr) move_output(run);
  return true;
}

[[gnu::flatten]] bool Executor::advance_small(Run& run) { return advance_small(run, kNoObserver); }

[[gnu::noinline]] bool Executor::advance_fully(Run& run) {
  return advance(run, kAllSteps, kNoObserver);
}

bool Executor::advance_briefly(Run& run) {
  if (tracer_ != nullptr) return advance_traced(run, 1);
  return run.program->is_small ? advance_small(run) : advance(run, 1, kNoObserver);
}

[[gnu::noinline]] bool Executor::advance_traced(Run& run, std::size_t max_steps) {
  Tracer::OpenCall& call = tracer_->resume(track_of(*run.program), run.signature);
  const auto record = [&](const Instruction& instruction, std::size_t slice) {
    tracer_->record_step(call, *run.program, instruction, slice);
  };
  const bool is_finished =
      run.program->is_small ? advance_small(run, record) : advance(run, max_steps, record);
  if (is_finished) {
    tracer_->end(call.track, *run.program, /*has_failed=*/false);
  } else {
    call.awaited_rank = run.awaited_rank;
  }
  return is_finished;
}

void Executor::abandon(const Run& run) {
  if (tracer_ != nullptr) tracer_->end(track_of(*run.program), *run.program, /*has_failed=*/true);
  if (run.begun) resources_.shm.abandon(run.input_bytes(), run.output_bytes());
}

/// Sends and receives may overlap, and events on one track must not.
int Executor::track_of(const Program& program) const {
  if (resources_.links.circuit() == control::Circuit::collectives) return 1;
  return 2 + (2 * program.root) + (program.collective == Collective::send ? 0 : 1);
}

void Executor::trace_wait(const Run& run, Deadline since) {
  tracer_->backdate(track_of(*run.program), run.signature, since, run.program->root);
}

inline void Executor::begin(Run& run) {
  const Program& program = *run.program;
  if (!program.network_peers.empty()) resources_.links.connect(program, run.signature);
  resources_.workspace.prepare(program);
  if (run.move_input_from != nullptr) move_input(run);
  resources_.shm.begin(run.shm, run.input_bytes(), run.output_bytes(), program.accepts_puts,
                       program.shm_receivers);
  if (program.may_borrow) [[unlikely]] {
    transport::DirectReader& direct = resources_.shm.direct;
    direct.greet(program.shm_senders);
    const bool is_zero_copy = run.shm.input.exists() || run.shm.output.exists();
    run.shm.lends =
        program.lending && !is_zero_copy &&
        direct.begin_lending(*program.lending, run.input_bytes(), program.shm_receivers);
  }
  run.begun = true;
}

/// The caller gets its buffers back only when no queued or unread message refers to them.
inline bool Executor::try_finish(Run& run) const {
  for (const int rank : run.program->network_targets) {
    if (!resources_.links.network(rank).is_flushed()) return run.await_network(rank);
  }
  if (const std::optional<int> reader =
          resources_.shm.pending_reader(run.shm, run.program->shm_receivers)) {
    return run.await_shm(resources_.links.rank_of_neighbour(*reader));
  }
  if (run.program->lending) [[unlikely]] {
    // A rank that both fills slots and has the kernel copy pays for both ways, and holds up all.
    if (run.shm.has_borrowed) run.program->lending->choice.favour_other();
    // Outside the cache, a direct read is so slow that a free core does not make up for it.
    resources_.shm.direct.end_lending(*run.program->lending, run.program->shm_receivers,
                                      run.is_started_send && !run.program->streams);
  }
  if (run.move_output_to != nullptr) move_output(run);
  return true;
}

}  // namespace ringway::exec
