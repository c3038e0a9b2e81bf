// The device buffers of `ringway bench --device cuda`.
#pragma once

#include <span>

#include <ringway/communicator.hpp>

#include "gpu/device.hpp"

namespace ringway::cli {

/// A copy in device memory of a range of host memory. Inputs are made and results are checked on
/// the host.
class GpuMirror {
 public:
  /// Assigns each host's GPUs to its ranks round-robin, and starts NCCL. Every rank must call this.
  /// If one rank fails, all ranks throw the same error.
  static void start(Communicator& world);

  explicit GpuMirror(std::span<std::byte> host);

  // Each view must lie within the mirrored range of host memory.
  [[nodiscard]] View on_device(View view) const;
  void upload(View view) const;
  void download(View view) const;

  [[nodiscard]] Stream stream() const { return stream_; }

 private:
  std::shared_ptr<gpu::Device> device_ = gpu::open_device();
  Stream stream_ = device_->own_stream();
  std::byte* host_;
  DeviceBytes memory_;
};

}  // namespace ringway::cli
