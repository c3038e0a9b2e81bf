#pragma once

#include <cuda_runtime_api.h>

#include <mutex>

#include "gpu/cuda/observer.hpp"

namespace ringway::gpu {

/// Throws what went wrong in trying to do `action`.
[[noreturn]] void fail(cudaError_t status, const char* action);
void check(cudaError_t status, const char* action);

std::shared_ptr<CUevent_st> record_event(Stream stream, unsigned flags = 0);

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {}
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override;

  [[nodiscard]] std::shared_ptr<Device> sibling() const override;
  [[nodiscard]] int index() const override { return index_; }
  void make_current() const noexcept override;
  void check_usable(Stream stream) const override;

  void* allocate(std::size_t bytes) override;
  void release(void* memory) noexcept override;
  void* borrow(std::size_t bytes, Stream stream) override;
  void give_back(void* memory, Stream stream) noexcept override;

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override;

  Stream own_stream() override;
  void follow(Stream stream, Stream other) override;
  Mark mark(Stream stream) override;
  void synchronize(Stream stream) override;

  // These three are in sketch.cu.
  Weighing weigh(ConstView weights, Stream stream) override;
  std::unique_ptr<ResidentSketch> new_sketch(std::size_t columns, std::size_t bins,
                                             Stream stream) override;
  std::unique_ptr<ResidentSketch> unpack(ByteView payload, Stream stream) override;

 private:
  int index_;
  std::shared_ptr<CUmemPoolHandle_st> pool_;
  cudaStream_t stream_ = nullptr;
  std::mutex mutex_;
  std::unique_ptr<Observer> observer_;
};

}  // namespace ringway::gpu
