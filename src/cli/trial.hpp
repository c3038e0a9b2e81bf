#pragma once

#include <span>
#include <vector>

#include <ringway/communicator.hpp>

#include "base/collective.hpp"
#include "cli/gpu_mirror.hpp"

namespace ringway::cli {

/// One collective at one size, with inputs whose right result is exactly known.
class Trial {
 public:
  /// `bytes` is a size as nccl-tests means it. Each buffer holds that much; they may be the same.
  /// With a `gpu`, the calls work on its counterparts of them.
  Trial(Communicator& world, Collective collective, DataType type, Op op, int root,
        std::size_t bytes, std::byte* input, std::byte* output, const GpuMirror* gpu);

  /// After rounding down to whole elements and shares.
  [[nodiscard]] std::size_t bytes() const;
  /// Of the vector, or of one share.
  [[nodiscard]] std::size_t count() const { return count_; }
  /// Whether the collective has an in-place form apart from its usual one.
  [[nodiscard]] bool works_in_place() const;

  /// Sets the input, and makes the rest of the output wrong.
  void fill();
  /// Returns when all are done.
  void call(int times = 1);
  /// Not for sendrecv.
  Pending start();
  [[nodiscard]] std::size_t count_wrong() const;

 private:
  /// A run of the output, which must repeat `values` from index `phase` on.
  struct Expectation {
    std::span<std::byte> bytes;
    std::vector<std::byte> values;
    std::size_t phase;
  };
  [[nodiscard]] std::vector<Expectation> expectations() const;
  /// Of the floats that the ranks give.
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
