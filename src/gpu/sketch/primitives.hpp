// The parallel primitives of which the device sketch is made. This header only declares `for_each`,
// `select` and `sort_columns`. The CUDA module defines them with kernels and CUB, and the test
// double with loops, so the same sketch code runs in both.
#pragma once

#include <cstdint>

#include "base/host_device.hpp"
#include "gpu/array.hpp"

namespace ringway::gpu {

using Index = std::uint32_t;
inline constexpr std::size_t kMaxItems = (std::size_t{1} << 31U) - 1;

/// Calls `body(index)` for each index below `count`, in no order.
template <class Body>
void for_each(Queue queue, std::size_t count, Body body);

/// Returns the indices below `count` that pass the test, in order. It waits for the queue.
template <class Test>
Array<Index> select(Queue queue, std::size_t count, Test test);

/// Sorts each run of `length` keys, stably, and the weights with them unless there are none.
template <class Key>
void sort_columns(Queue queue, Array<Key>& keys, Array<double>& weights, std::size_t length);

using Counter = unsigned long long;

template <class T>
RINGWAY_HOST_DEVICE void add_at(T* place, T value) {
#ifdef __CUDA_ARCH__
  atomicAdd(place, value);
#else
  *place += value;
#endif
}

template <class T>
RINGWAY_HOST_DEVICE T larger(T one, T other) {
  return one < other ? other : one;
}

template <class T>
RINGWAY_HOST_DEVICE T smaller(T one, T other) {
  return other < one ? other : one;
}

RINGWAY_HOST_DEVICE inline void raise_at(Counter* place, Counter value) {
#ifdef __CUDA_ARCH__
  atomicMax(place, value);
#else
  *place = larger(*place, value);
#endif
}

/// Returns the first index in [low, high) that fails `test`, or `high`. The range must be
/// partitioned, with the passing indices first.
template <class Test>
RINGWAY_HOST_DEVICE Index first_failing(Index low, Index high, const Test& test) {
  while (low < high) {
    const Index middle = low + ((high - low) / 2);
    test(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

/// Returns how many of the increasing `indices` are below `bound`.
RINGWAY_HOST_DEVICE inline Index count_below(const Index* indices, Index count, Index bound) {
  return first_failing(0, count, [&](Index at) { return indices[at] < bound; });
}

/// Returns the array of `value_at(index)` for each index below `count`.
template <class T, class ValueAt>
Array<T> tabulate(Queue queue, std::size_t count, ValueAt value_at) {
  Array<T> values(queue, count);
  T* const out = values.data();
  for_each(queue, count, [=] RINGWAY_HOST_DEVICE(Index index) { out[index] = value_at(index); });
  return values;
}

/// Works like `select`, but is faster where few indices pass, because it rules out whole groups
/// first. `test(first, end)` must be exact for a range of one index, and true for every range in
/// which some index passes.
template <class Test>
Array<Index> select_few(Queue queue, Index count, Test test) {
  constexpr Index kGroup = 32;
  const Array<Index> groups =
      select(queue, (count + kGroup - 1) / kGroup, [=] RINGWAY_HOST_DEVICE(Index group) {
        return test(group * kGroup, smaller((group + 1) * kGroup, count));
      });
  const Index* const candidates = groups.data();
  const auto index_at = [=] RINGWAY_HOST_DEVICE(Index at) {
    return (candidates[at / kGroup] * kGroup) + (at % kGroup);
  };
  const Array<Index> picks =
      select(queue, groups.size() * kGroup, [=] RINGWAY_HOST_DEVICE(Index at) {
        const Index index = index_at(at);
        return index < count && test(index, index + 1);
      });
  const Index* const picked = picks.data();
  return tabulate<Index>(queue, picks.size(),
                         [=] RINGWAY_HOST_DEVICE(Index pick) { return index_at(picked[pick]); });
}

template <class T>
Array<T> zeros(Queue queue, std::size_t count) {
  return tabulate<T>(queue, count, [] RINGWAY_HOST_DEVICE(Index /*index*/) { return T{}; });
}

}  // namespace ringway::gpu
