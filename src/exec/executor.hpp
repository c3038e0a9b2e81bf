// The executor runs compiled programs over a rank's links. It knows no collective and no algorithm.
#pragma once

#include "control/watchdog.hpp"
#include "exec/instruction_runner.hpp"
#include "exec/links.hpp"
#include "exec/run.hpp"
#include "exec/tracer.hpp"
#include "transport/shm/shared_heap.hpp"

namespace ringway::exec {

/// Each circuit has an executor. It never blocks, except to make the first connection to a peer. At
/// any time either one collective may be under way, or any number of sends and receives on
/// different links. One thread at a time may use it.
class Executor {
 public:
  /// `oversubscribed` says that this host has more ranks than cores for them. `tracer` may be null.
  Executor(Links& links, transport::SharedHeap& heap, control::Watchdog& watchdog, int ranks,
           bool oversubscribed, transport::DirectReads direct_reads, Tracer* tracer);

  /// Does all that can be done now, and returns whether the call is finished. If it is not, the run
  /// says which rank it waits for.
  bool advance(Run& run) {
    if (tracer_ != nullptr) [[unlikely]] {
      return advance_traced(run, kAllSteps);
    }
    return run.program->is_small ? advance_small(run) : advance_fully(run);
  }
  /// Does the same, but stops after one step, so that other runs get their turn. Steps that only
  /// lend do not count.
  bool advance_briefly(Run& run);
  /// Prefetches what a program that will probably run next must write, while its call is checked.
  void anticipate(const Program& program) const {
    if (!program.is_small || program.shm_receivers.empty()) return;
    transport::HostLinks& links = resources_.shm.links;
    const std::size_t bytes = program.instructions.front().first_bytes();
    for (const int receiver : program.shm_receivers) links.link(receiver).prefetch_next_cell(bytes);
    // A rank that also receives is given slots, and has their lines already.
    if (program.shm_senders.empty()) links.prefetch_next_slot(bytes);
  }
  /// Ends a call that has failed. Afterwards no peer can write to the call's buffers.
  void abandon(const Run& run);

  transport::ShmTransport& shm() { return resources_.shm; }
  [[nodiscard]] bool is_traced() const { return tracer_ != nullptr; }
  /// Records in the trace that a send or a receive which has not begun has been waiting for its
  /// peer `since` then.
  void trace_wait(const Run& run, Deadline since);

 private:
  static constexpr std::size_t kAllSteps = SIZE_MAX;

  template <class Observer>
  bool advance(Run& run, std::size_t max_steps, const Observer& after_step);
  template <class Observer>
  bool advance_small(Run& run, const Observer& after_step);
  bool advance_small(Run& run);
  bool advance_fully(Run& run);
  bool advance_traced(Run& run, std::size_t max_steps);
  [[nodiscard]] int track_of(const Program& program) const;
  void begin(Run& run);
  bool try_finish(Run& run) const;

  Resources resources_;
  Tracer* tracer_;
};

}  // namespace ringway::exec
