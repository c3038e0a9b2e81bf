// Defines `sort_columns` with CUB's radix sorts.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "gpu/cuda/launch.cuh"

namespace ringway::gpu {

/// CUB's segmented sort gives each column one thread block. A separate sort for each column uses
/// the whole GPU, but costs a dozen launches. One thread block sorts about this many rows in that
/// time.
constexpr std::size_t kRowsForOwnSort = 4096;
constexpr std::size_t kBlocksAtOnce = 128;

template <class Key>
void sort_columns(Queue queue, Array<Key>& keys, Array<double>& weights, std::size_t length) {
  constexpr int kBits = 8 * sizeof(Key);
  const std::size_t columns = keys.size() / length;
  const bool is_weighted = weights.size() > 0;
  Array<Key> sorted_keys(queue, keys.size());
  Array<double> sorted_weights(queue, weights.size());

  if (length >= kRowsForOwnSort * std::min(columns, kBlocksAtOnce)) {
    const auto rows = static_cast<int>(length);
    std::size_t first = 0;
    const auto sort = [&](void* scratch, std::size_t& bytes) {
      const Key* const in = keys.data() + first;
      Key* const out = sorted_keys.data() + first;
      using Sort = cub::DeviceRadixSort;
      return is_weighted
                 ? Sort::SortPairs(scratch, bytes, in, out, weights.data() + first,
                                   sorted_weights.data() + first, rows, 0, kBits, queue.stream)
                 : Sort::SortKeys(scratch, bytes, in, out, rows, 0, kBits, queue.stream);
    };
    const Array<std::byte> scratch = scratch_for(queue, sort);
    for (; first < keys.size(); first += length) run_with(scratch, sort);
  } else {
    const Array<int> bounds = tabulate<int>(
        queue, columns + 1,
        [=] RINGWAY_HOST_DEVICE(Index column) { return static_cast<int>(column * length); });
    const auto count = static_cast<int>(keys.size());
    const auto segments = static_cast<int>(columns);
    const auto sort = [&](void* scratch, std::size_t& bytes) {
      using Sort = cub::DeviceSegmentedRadixSort;
      return is_weighted
                 ? Sort::SortPairs(scratch, bytes, keys.data(), sorted_keys.data(), weights.data(),
                                   sorted_weights.data(), count, segments, bounds.data(),
                                   bounds.data() + 1, 0, kBits, queue.stream)
                 : Sort::SortKeys(scratch, bytes, keys.data(), sorted_keys.data(), count, segments,
                                  bounds.data(), bounds.data() + 1, 0, kBits, queue.stream);
    };
    run_with(scratch_for(queue, sort), sort);
  }
  keys.swap(sorted_keys);
  weights.swap(sorted_weights);
}

template void sort_columns(Queue, Array<std::uint32_t>&, Array<double>&, std::size_t);
template void sort_columns(Queue, Array<std::uint64_t>&, Array<double>&, std::size_t);

}  // namespace ringway::gpu
