// Streams for the double of a GPU. They are as lazy as CUDA allows: work runs only while somebody
// polls or waits, so a missing wait gives a wrong result every time.
#pragma once

#include <functional>

#include <ringway/device.hpp>

namespace ringway::test {

inline thread_local bool has_current_gpu = false;

/// A task does not block, and returns true when it is done.
using StreamTask = std::function<bool()>;

/// Any value of `stream` is a valid stream.
void enqueue(Stream stream, StreamTask task);
/// Advances all streams as far as they go.
void pump();
void drain(Stream stream);
void drain_all();

/// Returns memory that ends at a guard page and is filled with garbage. Where the processor has
/// protection keys, only tasks can touch it.
void* map_device_memory(std::size_t bytes);
void unmap_device_memory(void* memory);

}  // namespace ringway::test
