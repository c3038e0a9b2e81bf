#pragma once

#include <vector>

#include "call/call.hpp"
#include "exec/links.hpp"
#include "exec/program.hpp"
#include "exec/tracer.hpp"
#include "transport/shm/shared_heap.hpp"
#include "transport/shm/store_trial.hpp"

namespace ringway::exec {

/// One call on its way through its program.
struct Run : call::Buffers {
  const Program* program = nullptr;
  call::Signature signature;

  // The executor's own.
  bool begun = false;
  bool finished = false;
  bool has_lent_buffers = false;
  bool awaits_memory = false;
  int awaited_rank = -1;
  std::size_t pass = 0;
  std::size_t next = 0;
  std::size_t shared_input = transport::kNotShared;  ///< Offsets in the shared file.
  std::size_t shared_output = transport::kNotShared;
  const std::byte* refilled = nullptr;  ///< A slot that holds the next instruction's result.
};

/// Runs programs over links. It never blocks, apart from making a first connection, and knows no
/// collective or algorithm. One collective may be under way at a time, or any number of sends and
/// receives on different links.
class Executor {
 public:
  /// `oversubscribed`: whether ranks take turns on a core. `tracer` may be null.
  Executor(Links& links, transport::SharedHeap& heap, control::Watchdog& watchdog, int ranks,
           bool oversubscribed, std::unique_ptr<Tracer> tracer);

  /// Does all that can be done now, and returns whether the call is finished. If not, the run says
  /// whom it awaits.
  bool advance(Run& run);
  /// After a failure: puts the call's buffers out of the reach of peers.
  void abandon(const Run& run);

 private:
  template <Scope>
  friend class InstructionRunner;

  template <class Observer>
  bool advance(Run& run, const Observer& after_step);
  bool advance_traced(Run& run);
  void begin(Run& run);
  bool settle(Run& run);
  bool await_neighbour(Run& run, int local);
  static bool await_network(Run& run, int rank);

  Links& links_;
  transport::HostLinks& memory_;
  transport::SharedHeap& heap_;
  control::Watchdog& watchdog_;
  bool oversubscribed_;
  std::unique_ptr<Tracer> tracer_;
  kernels::Kernel copy_ = kernels::copy_kernel();
  kernels::RefillKernel refill_ = kernels::refill_kernel();
  transport::StoreTrial store_trial_;

  std::vector<std::byte> workspace_;
  std::byte* scratch_ = nullptr;
  std::byte* staging_ = nullptr;
  std::vector<kernels::Arguments::Source> sources_;
  std::vector<kernels::Arguments::Target> targets_;
  std::vector<std::size_t> neighbours_output_;  // As announced in the current call.
};

}  // namespace ringway::exec
