#pragma once

#include <span>

#include <ringway/communicator.hpp>

#include "gpu/device.hpp"

namespace ringway::cli {

/// Device memory that stands for a range of host memory, byte for byte.
class GpuMirror {
 public:
  /// Collective. Gives a host's ranks its GPUs in turn and starts NCCL. If a rank cannot, all throw
  /// the same error.
  static void start(Communicator& world);

  explicit GpuMirror(std::span<std::byte> host);

  // Each view lies in the host's range.
  [[nodiscard]] View counterpart(View view) const;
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
