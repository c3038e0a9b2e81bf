// Launches the device sketch's kernels: `for_each`, and CUB's algorithms with their scratch memory.
#pragma once

#include "gpu/cuda/cuda_device.hpp"
#include "gpu/sketch/primitives.hpp"

namespace ringway::gpu {

inline constexpr unsigned kThreads = 256;

template <class Body>
__global__ void __launch_bounds__(kThreads) each(Index count, Body body) {
  const Index index = (blockIdx.x * kThreads) + threadIdx.x;
  if (index < count) body(index);
}

template <class Body>
void for_each(Queue queue, std::size_t count, Body body) {
  if (count == 0) return;
  each<<<(count + kThreads - 1) / kThreads, kThreads, 0, queue.stream>>>(count, body);
  check(cudaGetLastError(), "launch a kernel");
}

/// Calls a function of CUB once to learn what scratch memory it needs, and returns that.
template <class Algorithm>
Array<std::byte> scratch_for(Queue queue, const Algorithm& algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes), "plan a kernel");
  // The size is never zero, because CUB treats a null pointer as another size query.
  return {queue, bytes + 1};
}

template <class Algorithm>
void run_with(const Array<std::byte>& scratch, const Algorithm& algorithm) {
  std::size_t bytes = scratch.size();
  check(algorithm(scratch.data(), bytes), "launch a kernel");
}

}  // namespace ringway::gpu
