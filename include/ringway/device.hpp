// This header defines the types that calls on GPU memory take. It needs none of CUDA's headers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <ringway/export.h>
#include <ringway/merge.hpp>

struct CUstream_st;  // NOLINT(readability-identifier-naming): the name is CUDA's.

namespace ringway {

/// This is `cudaStream_t`. If a call takes a stream, its buffers must be in GPU memory.
using Stream = CUstream_st*;

/// This class owns a resizable buffer, on the GPU that is current when the buffer first grows.
class DeviceBytes {
 public:
  RINGWAY_API DeviceBytes() noexcept;
  RINGWAY_API DeviceBytes(DeviceBytes&& other) noexcept;
  RINGWAY_API DeviceBytes& operator=(DeviceBytes&& other) noexcept;
  /// Waits for the GPU, as `cudaFree` does.
  RINGWAY_API ~DeviceBytes();

  [[nodiscard]] RINGWAY_API std::byte* data() const noexcept;
  [[nodiscard]] RINGWAY_API std::size_t size() const noexcept;
  [[nodiscard]] ByteView view() const noexcept { return {data(), size()}; }

  /// Keeps the address and the contents, unless `bytes` is larger than every earlier size.
  RINGWAY_API void resize(std::size_t bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// This is a `Merge` for payloads in GPU memory. It must resize `out`, which starts empty, and
/// enqueue the work that fills `out` in the stream.
using DeviceMerge =
    std::function<void(ByteView left, ByteView right, DeviceBytes& out, Stream stream)>;

}  // namespace ringway
