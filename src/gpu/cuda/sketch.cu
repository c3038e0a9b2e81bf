// Compiles the device sketch for the GPU.
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "gpu/cuda/launch.cuh"
#include "gpu/sketch/level_sketch.hpp"

namespace ringway::gpu {

/// With 256 bins, a block then has 4M rows, which a GPU sorts at its full rate.
constexpr std::size_t kBlockScale = 64;

template <class Test>
Array<Index> select(Queue queue, std::size_t count, Test test) {
  if (count == 0) return {};
  Array<Index> picks(queue, count);
  const Array<int> picked(queue, 1);
  const auto run = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, thrust::counting_iterator<Index>(0), picks.data(),
                                 picked.data(), static_cast<int>(count), test, queue.stream);
  };
  run_with(scratch_for(queue, run), run);
  picks.truncate(picked.fetch());
  return picks;
}

WeightSum CudaDevice::sum_weights(ConstView weights, Stream stream) {
  return sum_row_weights({this, stream}, weights);
}

std::unique_ptr<ResidentSketch> CudaDevice::new_sketch(std::size_t columns, std::size_t bins,
                                                       Stream stream) {
  return std::make_unique<LevelSketch>(Queue{this, stream}, columns, bins, kBlockScale);
}

std::unique_ptr<ResidentSketch> CudaDevice::unpack(ByteView payload, Stream stream) {
  return LevelSketch::unpack({this, stream}, payload, kBlockScale);
}

}  // namespace ringway::gpu
