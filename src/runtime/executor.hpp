#pragma once

#include <memory>
#include <vector>

#include "runtime/call.hpp"
#include "runtime/links.hpp"
#include "runtime/program.hpp"
#include "transport/shared_heap.hpp"

namespace ringway {

/// One call on its way through its program.
struct Run : Buffers {
  const Program* program = nullptr;
  Signature signature;

  // The executor's own.
  bool begun = false;
  bool finished = false;
  bool has_lent_buffers = false;
  std::size_t pass = 0;
  std::size_t next = 0;
  std::size_t shared_input = kNotShared;  ///< Offsets in the shared file.
  std::size_t shared_output = kNotShared;
  int awaited_rank = -1;
  bool awaits_memory = false;
};

/// Runs programs over links. It never blocks, apart from making a first connection, and knows no
/// collective or algorithm. One collective may be under way at a time, or any number of sends and
/// receives on different links.
class Executor {
 public:
  Executor(Links& links, SharedHeap& heap, Watchdog& watchdog, int ranks);

  /// Does all that can be done now, and returns whether the call is finished. If not, the run says
  /// whom it awaits.
  bool advance(Run& run);
  /// After a failure: puts the call's buffers out of the reach of peers.
  void abandon(const Run& run);

 private:
  /// One instruction on one slice.
  struct Task {
    Run& run;
    const Instruction& instruction;
    std::size_t slice;
    std::size_t skipped;  // Elements before the slice.
    std::size_t count;
    std::size_t bytes;  // Of the result.
    Signature signature;
  };

  /// Where the result goes for receivers that do not get it delivered.
  struct Outbox {
    SlotPool* pool = nullptr;
    SlotPool::Slot slot = 0;
    int slot_came_from = -1;  // The link that gave it with this very step.
    std::size_t readers = 0;
    std::size_t shared_offset = kNotShared;
  };

  void begin(Run& run);
  bool settle(Run& run);
  bool attempt(Run& run, const Instruction& instruction, std::size_t slice);
  bool gather(const Task& task);
  const std::byte* open_cell(const Task& task, const Instruction::Source& source, const Cell& cell);
  bool find_room(const Task& task, Outbox& outbox);
  void take_slot(const Task& task, Outbox& outbox);
  const std::byte* compute(const Task& task, const Outbox& outbox);
  void pack(const Task& task, const Outbox& outbox, const std::byte* result);
  void release_sources(const Task& task, const Outbox& outbox);
  [[nodiscard]] bool is_delivered(const Task& task, int local) const;
  bool await_neighbour(Run& run, int local);

  Links& links_;
  HostLinks& memory_;
  SharedHeap& heap_;
  Watchdog& watchdog_;
  Kernel copy_ = copy_kernel();

  std::vector<std::byte> workspace_;
  std::byte* scratch_ = nullptr;
  std::byte* staging_ = nullptr;
  std::vector<Pass::Source> sources_;
  std::vector<Pass::Target> targets_;
  std::vector<std::size_t> neighbours_output_;  // As announced in the current call.
};

}  // namespace ringway
