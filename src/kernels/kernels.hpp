// The loops that touch elements, compiled for each instruction set and chosen at run time.
#pragma once

#include <cstddef>
#include <span>

#include <ringway/custom_op.hpp>
#include <ringway/types.hpp>

#include "base/units.hpp"

namespace ringway::kernels {

/// The processor's own prefetcher runs too short a way ahead to hide the latency of the memory, or
/// of a distant core. These distances do.
inline constexpr std::size_t kAheadInMemory = 4 * kKiB;
inline constexpr std::size_t kAheadInCache = 2 * kKiB;

/// A kernel reduces `count` elements of the sources, in the order of `left_operands`, and writes
/// the result to every target. Pointers may have any alignment. A target may be exactly a source of
/// the same element size, and otherwise overlaps none.
struct Arguments {
  struct Source {
    const std::byte* data;
    bool wide;  ///< The data is float32 where the caller's type is a 16-bit float.
  };
  struct Target {
    std::byte* data;
    bool stream;  ///< The data will not be read soon, so the stores bypass the cache.
  };

  std::span<const Source> sources;
  std::span<const Target> targets;
  std::size_t count = 0;
  bool wide_result = false;
  int divisor = 1;  ///< The kernel that finishes an average divides by the rank count.
  const CustomOp* custom = nullptr;  ///< Only `reduce_custom` uses this.
  /// Unless this is null, it leads a little way into a source that is not wide and is far from this
  /// core. The kernel prefetches from there as fast as it reads. The memory need not exist.
  const std::byte* ahead = nullptr;
};

/// Collects a kernel's targets in an array that is long enough for them.
class TargetList {
 public:
  /// A copy passes its source as `already_there`. A target at that address needs no store.
  TargetList(Arguments::Target* array, const std::byte* already_there)
      : array_(array), already_there_(already_there) {}

  void add(std::byte* data, bool stream) {
    if (data != already_there_) array_[size_++] = {data, stream};
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<const Arguments::Target> span() const { return {array_, size_}; }

 private:
  Arguments::Target* array_;
  const std::byte* already_there_;
  std::size_t size_ = 0;
};

using Kernel = void (*)(const Arguments&);

/// Every NaN that the kernel computes is the same quiet NaN, so that the bits depend neither on the
/// processor nor on the order of two operands.
Kernel reduction_kernel(DataType type, Op op);
/// This kernel does the same for two sources and one target, none of them wide, with no divisor.
/// Its arguments travel in registers, which matters when the data is short.
using PairKernel = void (*)(const std::byte* left, const std::byte* right, std::byte* target,
                            std::size_t count);
PairKernel pair_kernel(DataType type, Op op);
/// This kernel reduces with the program's own operation, and passes on its exceptions.
void reduce_custom(const Arguments& arguments);
/// The kernel copies one source, and takes `count` in bytes.
Kernel copy_kernel();

/// A refill makes two copies in one loop. It copies `slot` to `out`, and then `in` to `slot` and,
/// if `also` is not null, to `also`.
struct Refill {
  std::span<std::byte> slot;
  std::byte* out;
  const std::byte* in;
  std::byte* also;
  bool stream;              ///< The stores to `out` and `also` bypass the cache.
  bool prefetches = false;  ///< `in` is prefetched, because it is not in the cache.
};
using RefillKernel = void (*)(const Refill&);
RefillKernel refill_kernel();

}  // namespace ringway::kernels
