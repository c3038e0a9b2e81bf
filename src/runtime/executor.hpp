#pragma once

#include <vector>

#include "runtime/call.hpp"
#include "runtime/links.hpp"
#include "runtime/program.hpp"
#include "runtime/tracer.hpp"
#include "transport/shared_heap.hpp"
#include "transport/store_trial.hpp"

namespace ringway {

/// One call on its way through its program.
struct Run : Buffers {
  const Program* program = nullptr;
  Signature signature;

  // The executor's own.
  bool begun = false;
  bool finished = false;
  bool has_lent_buffers = false;
  bool awaits_memory = false;
  int awaited_rank = -1;
  std::size_t pass = 0;
  std::size_t next = 0;
  std::size_t shared_input = kNotShared;  ///< Offsets in the shared file.
  std::size_t shared_output = kNotShared;
  const std::byte* refilled = nullptr;  ///< A slot that holds the next instruction's result.
};

/// Runs programs over links. It never blocks, apart from making a first connection, and knows no
/// collective or algorithm. One collective may be under way at a time, or any number of sends and
/// receives on different links.
class Executor {
 public:
  /// `crowded`: whether ranks take turns on a core. `tracer` may be null.
  Executor(Links& links, SharedHeap& heap, Watchdog& watchdog, int ranks, bool crowded,
           std::unique_ptr<Tracer> tracer);

  /// Does all that can be done now, and returns whether the call is finished. If not, the run says
  /// whom it awaits.
  bool advance(Run& run);
  /// After a failure: puts the call's buffers out of the reach of peers.
  void abandon(const Run& run);

 private:
  template <Scope>
  friend class Task;

  template <class Observer>
  bool advance(Run& run, const Observer& after_step);
  bool advance_traced(Run& run);
  void begin(Run& run);
  bool settle(Run& run);
  bool await_neighbour(Run& run, int local);
  static bool await_network(Run& run, int rank);

  Links& links_;
  HostLinks& memory_;
  SharedHeap& heap_;
  Watchdog& watchdog_;
  bool crowded_;
  std::unique_ptr<Tracer> tracer_;
  Kernel copy_ = copy_kernel();
  RefillKernel refill_ = refill_kernel();
  StoreTrial store_trial_;

  std::vector<std::byte> workspace_;
  std::byte* scratch_ = nullptr;
  std::byte* staging_ = nullptr;
  std::vector<Pass::Source> sources_;
  std::vector<Pass::Target> targets_;
  std::vector<std::size_t> neighbours_output_;  // As announced in the current call.
};

}  // namespace ringway
