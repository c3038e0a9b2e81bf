// Streams for the double of a GPU. They are as lazy as CUDA allows: work runs only while somebody
// polls or waits, so a missing wait gives a wrong result every time.
#pragma once

#include <functional>

#include <ringway/device.hpp>

namespace ringway::test {

inline thread_local bool has_current_gpu = false;

/// Does not block, and returns whether it is done.
using Task = std::function<bool()>;

/// Any value of `stream` names one.
void enqueue(Stream stream, Task task);
/// Advances all streams as far as they go.
void pump();
void drain(Stream stream);
void drain_all();

/// Memory that ends at a guard page and begins as rubbish. Where the processor has protection keys,
/// only tasks can touch it.
void* map_device_memory(std::size_t bytes);
void unmap_device_memory(void* memory);

}  // namespace ringway::test
