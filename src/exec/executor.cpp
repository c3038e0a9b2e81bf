#include "exec/executor.hpp"

#include <cstring>

#include "exec/instruction_runner.hpp"

namespace ringway::exec {
namespace {

std::span<const std::byte> input_of(const Run& run) {
  return {run.input, run.program->input_count * run.program->element_bytes};
}

std::span<std::byte> output_of(const Run& run) {
  return {run.output, run.program->output_count * run.program->element_bytes};
}

template <Scope kScope>
[[gnu::flatten, gnu::noinline]] bool attempt_in(Executor& executor, Run& run,
                                                const Instruction& instruction, std::size_t slice) {
  return InstructionRunner<kScope>(executor, run, instruction, slice).attempt();
}

bool attempt(Executor& executor, Run& run, const Instruction& instruction, std::size_t slice) {
  using enum Scope;
  if (instruction.scope == cells) return attempt_in<cells>(executor, run, instruction, slice);
  if (instruction.scope == memory) return attempt_in<memory>(executor, run, instruction, slice);
  return attempt_in<general>(executor, run, instruction, slice);
}

}  // namespace

Executor::Executor(Links& links, transport::SharedHeap& heap, control::Watchdog& watchdog,
                   int ranks, bool oversubscribed, std::unique_ptr<Tracer> tracer)
    : links_(links),
      memory_(links.memory()),
      heap_(heap),
      watchdog_(watchdog),
      oversubscribed_(oversubscribed),
      tracer_(std::move(tracer)),
      sources_(ranks),
      targets_(links.neighbours() + 3),
      neighbours_output_(links.neighbours(), transport::kNotShared) {}

template <class Observer>
[[gnu::always_inline]] inline bool Executor::advance(Run& run, const Observer& after_step) {
  const Program& program = *run.program;
  if (!run.begun) begin(run);
  links_.flush();
  const std::span instructions{program.instructions};
  for (; run.pass < program.passes; ++run.pass, run.next = 0) {
    watchdog_.throw_if_failed();
    for (const Instruction& instruction : instructions.subspan(run.next)) {
      const std::size_t slice = run.pass - instruction.lag;  // Wraps round while it is too early.
      if (slice < program.slices) {
        if (!attempt(*this, run, instruction, slice)) return false;
        after_step(instruction, slice);
      }
      ++run.next;
    }
  }
  return settle(run);
}

bool Executor::advance(Run& run) {
  if (tracer_) [[unlikely]]
    return advance_traced(run);
  return advance(run, [](const Instruction& /*instruction*/, std::size_t /*slice*/) {});
}

[[gnu::noinline]] bool Executor::advance_traced(Run& run) {
  Tracer::Trail& trail = tracer_->resume(*run.program, run.signature);
  const bool is_finished = advance(run, [&](const Instruction& instruction, std::size_t slice) {
    tracer_->step(trail, *run.program, instruction, slice);
  });
  is_finished ? tracer_->end(*run.program, /*has_failed=*/false) : trail.pause(run.awaited_rank);
  return is_finished;
}

void Executor::abandon(const Run& run) {
  if (tracer_ && run.begun) tracer_->end(*run.program, /*has_failed=*/true);
  if (!run.begun) return;
  heap_.withdraw(input_of(run));
  heap_.withdraw(output_of(run));
}

inline void Executor::begin(Run& run) {
  const Program& program = *run.program;
  if (!program.network_peers.empty()) {
    links_.connect(program.network_peers, program.longest_message, run.signature);
  }

  const std::size_t scratch_bytes = program.scratch_areas * program.scratch_bytes;
  if (const std::size_t needed = scratch_bytes + program.staging_bytes + kCacheLine;
      workspace_.size() < needed) [[unlikely]] {
    workspace_ = std::vector<std::byte>(needed);
    const auto address = reinterpret_cast<std::uintptr_t>(workspace_.data());
    scratch_ = workspace_.data() + (round_up(address, kCacheLine) - address);
  }
  staging_ = scratch_ + scratch_bytes;

  if (run.move_input_from != nullptr) [[unlikely]] {
    // The input is part of the output here, so it is writable.
    std::memmove(const_cast<std::byte*>(run.input), run.move_input_from, input_of(run).size());
  }
  if (std::max(input_of(run).size(), output_of(run).size()) >= kLendFromBytes) {
    run.shared_input = heap_.offset_of(input_of(run));
    run.shared_output = heap_.offset_of(output_of(run));
  }
  for (const int local : program.memory_targets) neighbours_output_[local] = transport::kNotShared;
  run.begun = true;
}

/// The caller gets its buffers back only when nothing refers to them.
inline bool Executor::settle(Run& run) {
  for (const int rank : run.program->network_targets) {
    if (!links_.network(rank).is_flushed()) return await_network(run, rank);
  }
  if (run.has_lent_buffers) {
    for (const int local : run.program->memory_targets) {
      if (memory_.link(local).holds_buffer()) return await_neighbour(run, local);
    }
  }
  if (run.move_output_to != nullptr) [[unlikely]] {
    std::memmove(run.move_output_to, run.output, output_of(run).size());
  }
  run.finished = true;
  return true;
}

bool Executor::await_neighbour(Run& run, int local) {
  run.awaited_rank = links_.rank_of_neighbour(local);
  run.awaits_memory = true;
  return false;
}

bool Executor::await_network(Run& run, int rank) {
  run.awaited_rank = rank;
  run.awaits_memory = false;
  return false;
}

}  // namespace ringway::exec
