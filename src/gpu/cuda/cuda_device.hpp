// The `Device` that calls the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <mutex>

#include "gpu/cuda/event_poller.hpp"

namespace ringway::gpu {

/// Throws "cannot <action>: <CUDA's text for status>".
[[noreturn]] void fail(cudaError_t status, const char* action);
void check(cudaError_t status, const char* action);

std::shared_ptr<CUevent_st> record_event(Stream stream, unsigned flags = 0);

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {}
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override;

  [[nodiscard]] std::shared_ptr<Device> with_new_stream() const override;
  [[nodiscard]] int index() const override { return index_; }
  void make_current() const noexcept override;
  void check_usable(Stream stream) const override;

  void* allocate(std::size_t bytes) override;
  void release(void* memory) noexcept override;
  void* allocate_async(std::size_t bytes, Stream stream) override;
  void release_async(void* memory, Stream stream) noexcept override;

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override;

  Stream own_stream() override;
  void wait_for_stream(Stream stream, Stream other) override;
  Event record(Stream stream) override;
  void synchronize(Stream stream) override;

  // These three are in sketch.cu.
  WeightSum sum_weights(ConstView weights, Stream stream) override;
  std::unique_ptr<ResidentSketch> new_sketch(std::size_t columns, std::size_t bins,
                                             Stream stream) override;
  std::unique_ptr<ResidentSketch> unpack(ByteView payload, Stream stream) override;

 private:
  int index_;
  std::shared_ptr<CUmemPoolHandle_st> pool_;
  cudaStream_t stream_ = nullptr;
  std::mutex mutex_;
  std::unique_ptr<EventPoller> poller_;
};

}  // namespace ringway::gpu
