// The state of one call while the executor runs its program.
#pragma once

#include <cstddef>
#include <span>

#include "call/call.hpp"
#include "exec/program.hpp"
#include "schedule/pipeline.hpp"
#include "transport/shm/shm_transport.hpp"

namespace ringway::exec {

struct Run : call::Buffers {
  // With a default constructor, GCC clears a run by `rep stos`, which slows the shortest calls by
  // 10%.
  Run() {}  // NOLINT(modernize-use-equals-default)

  const Program* program = nullptr;
  call::Signature signature;
  bool is_started_send = false;

  // Only the executor writes the fields below.
  bool begun = false;
  /// While the run cannot advance, it waits for `awaited_rank`, through shared memory or not.
  bool awaits_shm = false;
  int awaited_rank = -1;
  std::ptrdiff_t small_steps_done = 0;  ///< A small program uses this in place of the cursor.
  schedule::Cursor cursor;
  transport::ShmCall shm;

  [[nodiscard]] std::span<const std::byte> input_bytes() const {
    return {input, program->input_count * program->element_bytes};
  }
  [[nodiscard]] std::span<std::byte> output_bytes() const {
    return {output, program->output_count * program->element_bytes};
  }

  /// Returns whether all steps have run, and neighbours may still read the caller's buffers.
  [[nodiscard]] bool awaits_only_readers() const {
    return shm.has_shared_buffer && cursor.pass() == program->passes;
  }

  /// These note why the run cannot advance, and return false for the caller to pass on.
  bool await_shm(int rank) {
    awaited_rank = rank;
    awaits_shm = true;
    return false;
  }
  bool await_nobody() { return await_network(-1); }
  bool await_network(int rank) {
    awaited_rank = rank;
    awaits_shm = false;
    return false;
  }
};

}  // namespace ringway::exec
