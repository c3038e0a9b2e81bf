// One case of `ringway bench`: a collective at one size, with inputs whose correct result is known
// exactly.
#pragma once

#include <span>
#include <vector>

#include <ringway/communicator.hpp>

#include "base/collective.hpp"
#include "cli/gpu_mirror.hpp"

namespace ringway::cli {

class BenchCase {
 public:
  /// `bytes` is a size as nccl-tests defines it. Each buffer must hold that much, and both may be
  /// the same. If `gpu` is not null, the calls use its device copies of the buffers.
  BenchCase(Communicator& world, Collective collective, DataType type, Op op, int root,
            std::size_t bytes, std::byte* input, std::byte* output, const GpuMirror* gpu);

  /// Returns the size after rounding down to whole elements and blocks.
  [[nodiscard]] std::size_t bytes() const;
  /// Returns the number of elements in one block, or in the buffer if the collective has no blocks.
  [[nodiscard]] std::size_t count() const { return count_; }
  /// Returns false for sendrecv, which has no in-place form.
  [[nodiscard]] bool works_in_place() const;

  /// Fills the input, and fills the rest of the output with values that are certainly wrong.
  void fill();
  /// Makes the call so many times, and returns when all calls are complete.
  void call(int times = 1);
  /// Starts one call. This does not support sendrecv.
  Pending start();
  [[nodiscard]] std::size_t count_wrong() const;

 private:
  /// A range of the output, which must repeat `values`, starting at element `phase`.
  struct Expectation {
    std::span<std::byte> bytes;
    std::vector<std::byte> values;
    std::size_t phase;
  };
  [[nodiscard]] std::vector<Expectation> expectations() const;
  /// Returns the largest absolute value of a floating-point input.
  [[nodiscard]] int magnitude() const;
  void call_on_host();
  Pending start_on_gpu();

  Communicator& world_;
  const GpuMirror* gpu_;
  Collective collective_;
  Op op_;
  int root_;
  std::size_t count_;
  View in_;
  View out_;
};

}  // namespace ringway::cli
