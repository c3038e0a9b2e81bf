#include "runtime/executor.hpp"

#include <cstring>

namespace ringway {
namespace {

using From = Instruction::From;

/// Below this, waiting for a peer to finish with a buffer costs more than copying from it.
constexpr std::size_t kLendFromBytes = 2 * kKiB;

std::span<const std::byte> input_of(const Run& run) {
  return {run.input, run.program->input_count * run.program->element_bytes};
}

std::span<std::byte> output_of(const Run& run) {
  return {run.output, run.program->output_count * run.program->element_bytes};
}

bool await(Run& run, int rank, bool in_memory) {
  run.awaited_rank = rank;
  run.awaits_memory = in_memory;
  return false;
}

/// For at most `kInlineBytes`, without a call or a loop.
void copy_short(std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto both_ends = [&]<std::size_t kBytes>() {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  };
  if (bytes >= 4 && bytes <= 8) {
    both_ends.operator()<4>();
  } else if (bytes > 8 && bytes <= 16) {
    both_ends.operator()<8>();
  } else if (bytes > 0) {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace

Executor::Executor(Links& links, SharedHeap& heap, Watchdog& watchdog, int ranks)
    : links_(links),
      memory_(links.memory()),
      heap_(heap),
      watchdog_(watchdog),
      sources_(ranks),
      targets_(links.neighbours() + 3),
      neighbours_output_(links.neighbours(), kNotShared) {}

[[gnu::flatten]] bool Executor::advance(Run& run) {
  const Program& program = *run.program;
  if (!run.begun) begin(run);
  links_.flush();
  for (; run.pass < program.passes; ++run.pass, run.next = 0) {
    watchdog_.throw_if_failed();
    for (; run.next < program.instructions.size(); ++run.next) {
      const Instruction& instruction = program.instructions[run.next];
      const std::size_t slice = run.pass - instruction.lag;  // Wraps round while it is too early.
      if (slice < program.slices && !attempt(run, instruction, slice)) return false;
    }
  }
  return settle(run);
}

void Executor::abandon(const Run& run) {
  if (!run.begun) return;
  heap_.withdraw(input_of(run));
  heap_.withdraw(output_of(run));
}

void Executor::begin(Run& run) {
  const Program& program = *run.program;
  if (!program.tcp_peers.empty()) links_.connect(program.tcp_peers, run.signature);

  const std::size_t scratch_bytes = program.scratch_areas * program.scratch_bytes;
  if (const std::size_t needed = scratch_bytes + program.staging_bytes + kCacheLine;
      workspace_.size() < needed) {
    workspace_ = std::vector<std::byte>(needed);
    const auto address = reinterpret_cast<std::uintptr_t>(workspace_.data());
    scratch_ = workspace_.data() + (round_up(address, kCacheLine) - address);
  }
  staging_ = scratch_ + scratch_bytes;

  if (run.move_input_from != nullptr) {
    // The input is part of the output here, so it is writable.
    std::memmove(const_cast<std::byte*>(run.input), run.move_input_from, input_of(run).size());
  }
  if (std::max(input_of(run).size(), output_of(run).size()) >= kLendFromBytes) {
    run.shared_input = heap_.offset_of(input_of(run));
    run.shared_output = heap_.offset_of(output_of(run));
  }
  std::ranges::fill(neighbours_output_, kNotShared);
  run.begun = true;
}

/// The caller gets its buffers back only when nothing refers to them.
bool Executor::settle(Run& run) {
  for (const int rank : run.program->tcp_targets) {
    if (!links_.tcp(rank).is_flushed()) return await(run, rank, false);
  }
  if (run.has_lent_buffers) {
    for (const int local : run.program->memory_targets) {
      if (memory_.link(local).holds_buffer()) return await_neighbour(run, local);
    }
  }
  if (run.move_output_to != nullptr) {
    std::memmove(run.move_output_to, run.output, output_of(run).size());
  }
  run.finished = true;
  return true;
}

bool Executor::attempt(Run& run, const Instruction& instruction, std::size_t slice) {
  const std::size_t skipped = slice * run.program->stride;
  std::size_t count = 0;
  for (const Segment& segment : instruction.segments) count += segment.count(skipped);
  // The first slice's messages go even if empty, for their signatures.
  if (count == 0 && slice > 0) return true;
  Task task{run,          instruction, slice, skipped, count, count * instruction.element_bytes,
            run.signature};
  task.signature.count = instruction.signed_count;

  Outbox outbox;
  if (!gather(task) || !find_room(task, outbox)) return false;
  if (outbox.pool != nullptr) take_slot(task, outbox);
  pack(task, outbox, compute(task, outbox));
  // In this order, the new messages also tell their receivers which old ones are done with.
  release_sources(task, outbox);
  for (const int local : instruction.memory_targets) memory_.link(local).post(task.signature);
  ++links_.progress();
  return true;
}

/// Points `sources_` at the messages, if they have all arrived.
bool Executor::gather(const Task& task) {
  const Instruction& instruction = task.instruction;
  Run& run = task.run;
  const std::size_t room = round_up(task.count * run.program->partial_bytes, kCacheLine);
  std::byte* staged = staging_;
  bool complete = true;
  for (std::size_t index = 0; index < instruction.sources.size(); ++index) {
    const Instruction::Source& source = instruction.sources[index];
    sources_[index].wide = source.wide;
    if (source.from == From::memory && complete) {
      const Cell* const cell = memory_.link(source.link).arriving();
      if (cell == nullptr) {
        complete = await_neighbour(run, source.link);
      } else {
        sources_[index].data = open_cell(task, source, *cell);
      }
    } else if (source.from == From::tcp) {
      // Read on even while another source is missing, so that all senders keep moving.
      std::byte* place = staged += room;
      if (instruction.copies && instruction.to_output && instruction.segments.size() == 1) {
        place =
            run.output + ((instruction.segments[0].output + task.skipped) * source.element_bytes);
      }
      sources_[index].data = place;
      TcpLink& link = links_.tcp(source.link);
      const bool whole = link.receive({place, task.count * source.element_bytes});
      if (link.arriving() != nullptr && *link.arriving() != task.signature) {
        watchdog_.mismatch(task.signature, source.link, *link.arriving());
      }
      if (!whole && complete) complete = await(run, source.link, false);
    }
  }
  return complete;
}

const std::byte* Executor::open_cell(const Task& task, const Instruction::Source& source,
                                     const Cell& cell) {
  if (cell.signature != task.signature) [[unlikely]] {
    watchdog_.mismatch(task.signature, links_.rank_of_neighbour(source.link), cell.signature);
  }
  const std::size_t bytes = task.count * source.element_bytes;
  if (bytes <= kInlineBytes) return cell.bytes.data();
  neighbours_output_[source.link] = cell.parcel.senders_output;
  if (cell.parcel.kind == Parcel::Kind::senders_buffer) return heap_.address_of(cell.parcel.offset);
  if (cell.parcel.kind == Parcel::Kind::delivered) {
    return task.run.output +
           ((task.instruction.segments[0].output + task.skipped) * source.element_bytes);
  }
  return memory_.pool_for(bytes).address(cell.parcel.slot);
}

bool Executor::is_delivered(const Task& task, int local) const {
  return task.instruction.delivers && task.bytes > kInlineBytes &&
         neighbours_output_[local] != kNotShared;
}

/// Decides how the result reaches its receivers, if they all have room for it.
bool Executor::find_room(const Task& task, Outbox& outbox) {
  const Instruction& instruction = task.instruction;
  Run& run = task.run;
  for (const int rank : instruction.tcp_targets) {
    if (!links_.tcp(rank).has_room()) return await(run, rank, false);
  }
  for (const int local : instruction.memory_targets) {
    if (!memory_.link(local).has_room()) return await_neighbour(run, local);
    if (!is_delivered(task, local)) ++outbox.readers;
  }
  if (outbox.readers == 0 || task.bytes <= kInlineBytes) return true;

  if (instruction.result_stays && task.bytes >= kLendFromBytes) {
    const bool in_input = instruction.copies && instruction.sources[0].from == From::input;
    const Segment& segment = instruction.segments[0];
    const std::size_t buffer = in_input ? run.shared_input : run.shared_output;
    if (buffer != kNotShared) {
      const std::size_t first = (in_input ? segment.input : segment.output) + task.skipped;
      outbox.shared_offset = buffer + (first * instruction.element_bytes);
      return true;
    }
  }
  outbox.pool = &memory_.pool_for(task.bytes);
  for (const int local : instruction.memory_targets) {
    if (!memory_.link(local).may_borrow_from(*outbox.pool)) return await_neighbour(run, local);
  }
  return true;
}

/// Best is a slot that arrives with this very step: the result then replaces a source in place.
void Executor::take_slot(const Task& task, Outbox& outbox) {
  for (const Instruction::Source& source : task.instruction.sources) {
    if (source.from != From::memory || source.element_bytes != task.instruction.element_bytes) {
      continue;
    }
    const Parcel& parcel = memory_.link(source.link).arriving()->parcel;
    if (parcel.kind != Parcel::Kind::given_slot) continue;
    outbox.pool->accept_gift(parcel.slot);
    outbox.slot_came_from = source.link;
    break;
  }
  outbox.slot = outbox.pool->take();
}

/// Returns where the whole result can be read, if TCP or a cell needs it.
const std::byte* Executor::compute(const Task& task, const Outbox& outbox) {
  const Instruction& instruction = task.instruction;
  const Run& run = task.run;
  const Program& program = *run.program;
  const std::size_t size = instruction.element_bytes;
  std::byte* const scratch =
      program.scratch_areas == 1
          ? scratch_
          : scratch_ + (task.slice % program.scratch_areas * program.scratch_bytes);

  const bool read_back = !instruction.tcp_targets.empty() ||
                         (task.bytes <= kInlineBytes && !instruction.memory_targets.empty());
  const bool has_home = instruction.copies || instruction.to_output || instruction.to_scratch;
  const bool staged = read_back && (!has_home || instruction.segments.size() > 1);
  const bool stream = program.streams && !read_back && outbox.shared_offset == kNotShared;

  const std::byte* result = staging_;
  std::size_t done = 0;  // Elements of the message.
  for (const Segment& segment : instruction.segments) {
    const std::size_t count = segment.count(task.skipped);
    if (count == 0) continue;
    const std::size_t in_output = (segment.output + task.skipped) * program.element_bytes;
    const std::size_t in_scratch = segment.scratch * program.partial_bytes;
    for (std::size_t index = 0; index < instruction.sources.size(); ++index) {
      const From from = instruction.sources[index].from;
      const std::byte*& data = sources_[index].data;
      if (from == From::input)
        data = run.input + ((segment.input + task.skipped) * program.element_bytes);
      if (from == From::output) data = run.output + in_output;
      if (from == From::scratch) data = scratch + in_scratch;
    }

    std::size_t targets = 0;
    const auto add_target = [&](std::byte* data, bool streaming) {
      if (!instruction.copies || data != sources_[0].data) targets_[targets++] = {data, streaming};
    };
    if (instruction.to_output) add_target(run.output + in_output, stream);
    if (instruction.to_scratch) add_target(scratch + in_scratch, false);
    if (staged) add_target(staging_ + (done * size), false);
    if (outbox.pool != nullptr)
      add_target(outbox.pool->address(outbox.slot) + (done * size), false);
    if (outbox.readers < instruction.memory_targets.size()) {
      for (const int local : instruction.memory_targets) {
        if (!is_delivered(task, local)) continue;
        add_target(heap_.address_of(neighbours_output_[local]) + in_output, program.streams);
      }
    }
    if (targets > 0) {
      (instruction.copies ? copy_ : program.reduce)(
          {.sources = {sources_.data(), instruction.sources.size()},
           .targets = {targets_.data(), targets},
           .count = instruction.copies ? count * size : count,
           .wide_result = instruction.wide,
           .divisor = instruction.divisor});
    }
    if (!staged) {
      result = instruction.to_output    ? run.output + in_output
               : instruction.to_scratch ? scratch + in_scratch
                                        : sources_[0].data;
    }
    done += count;
    if (done == task.count) break;
    for (std::size_t index = 0; index < instruction.sources.size(); ++index) {
      sources_[index].data += count * instruction.sources[index].element_bytes;
    }
  }
  return result;
}
/// Sends the result over TCP, and fills in the cells for the neighbours.
void Executor::pack(const Task& task, const Outbox& outbox, const std::byte* result) {
  const Instruction& instruction = task.instruction;
  Run& run = task.run;
  for (const int rank : instruction.tcp_targets) {
    links_.send(rank, task.signature, {result, task.bytes}, instruction.result_stays);
  }
  for (const int local : instruction.memory_targets) {
    MemoryLink& link = memory_.link(local);
    if (task.bytes <= kInlineBytes) {
      copy_short(link.draft().bytes.data(), result, task.bytes);
      continue;
    }
    Parcel::Kind kind = Parcel::Kind::given_slot;
    if (is_delivered(task, local)) {
      kind = Parcel::Kind::delivered;
    } else if (outbox.pool == nullptr) {
      kind = Parcel::Kind::senders_buffer;
      link.lend_buffer();
      run.has_lent_buffers = true;
    } else if (outbox.readers > 1 || !outbox.pool->try_give()) {
      kind = Parcel::Kind::lent_slot;
      link.lend(*outbox.pool, outbox.slot);
    }
    link.draft().parcel = {kind, outbox.slot, outbox.shared_offset,
                           run.program->accepts_delivery ? run.shared_output : kNotShared};
  }
}

void Executor::release_sources(const Task& task, const Outbox& outbox) {
  for (const Instruction::Source& source : task.instruction.sources) {
    if (source.from == From::tcp) links_.tcp(source.link).consume();
    if (source.from != From::memory) continue;
    MemoryLink& link = memory_.link(source.link);
    const std::size_t bytes = task.count * source.element_bytes;
    if (bytes > kInlineBytes && source.link != outbox.slot_came_from) {
      const Parcel& parcel = link.arriving()->parcel;
      if (parcel.kind == Parcel::Kind::given_slot) memory_.pool_for(bytes).accept_gift(parcel.slot);
    }
    link.consume();
  }
}

bool Executor::await_neighbour(Run& run, int local) {
  return await(run, links_.rank_of_neighbour(local), true);
}

}  // namespace ringway
