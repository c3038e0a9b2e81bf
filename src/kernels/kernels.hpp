// The loops that touch elements, compiled for each instruction set and chosen at run time.
#pragma once

#include <cstddef>
#include <span>

#include <ringway/types.hpp>

namespace ringway::kernels {

/// One pass over `count` elements: reduces the sources in the order of `left_operands` and writes
/// the result to every target. Pointers may have any alignment. A target may be exactly a source of
/// the same element size, and otherwise overlaps none.
struct Arguments {
  struct Source {
    const std::byte* data;
    bool wide;  ///< Holds float32 where the caller's type is a 16-bit float.
  };
  struct Target {
    std::byte* data;
    bool stream;  ///< Will not be read soon, so should bypass the cache.
  };

  std::span<const Source> sources;
  std::span<const Target> targets;
  std::size_t count = 0;
  bool wide_result = false;
  int divisor = 1;  ///< The rank count, where an average is finished.
};

using Kernel = void (*)(const Arguments&);

/// Every NaN that it computes is the same quiet NaN, so processors and operand orders agree.
Kernel reduction_kernel(DataType type, Op op);
/// Copies one source; `count` is in bytes.
Kernel copy_kernel();

/// Two copies in one pass: `slot` to `out`, and then `in` to `slot` and, if not null, to `also`.
struct Refill {
  std::span<std::byte> slot;
  std::byte* out;
  const std::byte* in;
  std::byte* also;
  bool stream;  ///< For `out` and `also`.
};
using RefillKernel = void (*)(const Refill&);
RefillKernel refill_kernel();

}  // namespace ringway::kernels
