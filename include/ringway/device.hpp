// What calls on a GPU's memory take. It needs none of CUDA's headers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <ringway/export.h>
#include <ringway/merge.hpp>

struct CUstream_st;  // NOLINT(readability-identifier-naming): the name is CUDA's.

namespace ringway {

/// A `cudaStream_t`. A call that takes one takes device memory for its buffers.
using Stream = CUstream_st*;

/// Bytes in the memory of the GPU that is current when they first grow.
class DeviceBytes {
 public:
  RINGWAY_API DeviceBytes() noexcept;
  RINGWAY_API DeviceBytes(DeviceBytes&& other) noexcept;
  RINGWAY_API DeviceBytes& operator=(DeviceBytes&& other) noexcept;
  /// Like `cudaFree`, it waits for the GPU.
  RINGWAY_API ~DeviceBytes();

  [[nodiscard]] RINGWAY_API std::byte* data() const noexcept;
  [[nodiscard]] RINGWAY_API std::size_t size() const noexcept;
  [[nodiscard]] ByteView view() const noexcept { return {data(), size()}; }

  /// Up to the largest size so far, the memory and its contents stay. Past it, both are new.
  RINGWAY_API void resize(std::size_t bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A `Merge` of payloads in device memory. It resizes `out`, which is empty, and puts the work that
/// fills it in the stream.
using DeviceMerge =
    std::function<void(ByteView left, ByteView right, DeviceBytes& out, Stream stream)>;

}  // namespace ringway
