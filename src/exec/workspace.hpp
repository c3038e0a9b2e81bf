// The private memory that programs run in. It only grows, so a repeated call allocates nothing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "exec/program.hpp"
#include "kernels/kernels.hpp"
#include "os/limits.hpp"

namespace ringway::exec {

class Workspace {
 public:
  Workspace(int ranks, int neighbours) : sources_(ranks), targets_(neighbours + kOwnTargets) {
    staging_ = memory_.reserve(transport::kInlineBytes);
  }

  /// Makes room for `program`. The contents of scratch and staging may be lost. There is
  /// always room for a small program, which stages only what travels in a cell.
  void prepare(const Program& program) {
    const std::size_t scratch_bytes = program.scratch_areas * program.scratch_bytes;
    try {
      staging_ = memory_.reserve(scratch_bytes +
                                 std::max(program.staging_bytes, transport::kInlineBytes)) +
                 scratch_bytes;
    } catch (const std::bad_alloc&) {
      os::throw_out_of_memory("allocate scratch memory", scratch_bytes + program.staging_bytes);
    }
  }

  /// Scratch holds partial results from one step to a later one.
  [[nodiscard]] std::byte* scratch() const { return memory_.data(); }
  /// Staging serves one step. It holds the result, if that has no other contiguous place, and then
  /// each message that arrives over the network.
  [[nodiscard]] std::byte* staging() const { return staging_; }

  /// These arrays are long enough for the arguments of any kernel call.
  kernels::Arguments::Source* sources() { return sources_.data(); }
  kernels::Arguments::Target* targets() { return targets_.data(); }

 private:
  /// A result goes to at most one place for each neighbour, and to output, scratch and staging.
  static constexpr int kOwnTargets = 3;

  AlignedBuffer memory_;
  std::byte* staging_ = nullptr;
  std::vector<kernels::Arguments::Source> sources_;
  std::vector<kernels::Arguments::Target> targets_;
};

}  // namespace ringway::exec
