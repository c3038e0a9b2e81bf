#include "gpu/cuda/cuda_device.hpp"

#include <cuda.h>

#include <limits>
#include <map>

#include "base/errors.hpp"
#include "base/module.hpp"

namespace ringway::gpu {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or a later launch would report it again.
  throw Error(ErrorCode::system, fmt::format("cannot {}: {}", action, cudaGetErrorString(status)));
}

namespace {

/// Each pool takes much address space, so a GPU has one, for as long as anything uses it.
std::shared_ptr<CUmemPoolHandle_st> pool_of(int gpu) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<CUmemPoolHandle_st>> pools;
  const std::scoped_lock lock(mutex);
  if (auto pool = pools[gpu].lock()) return pool;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t made = nullptr;
  check(cudaMemPoolCreate(&made, &properties), "make a pool of GPU memory");
  std::shared_ptr<CUmemPoolHandle_st> pool(made, cudaMemPoolDestroy);
  // By default a pool gives its memory up at each synchronisation.
  std::uint64_t kept = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(made, cudaMemPoolAttrReleaseThreshold, &kept), "set up a pool");
  pools[gpu] = pool;
  return pool;
}

}  // namespace

/// Any call of CUDA's runtime on a new thread would make a context on GPU 0. So an event is polled
/// through the driver, and handed back to its device instead of being destroyed.
class CudaDevice::CudaEvent final : public Event {
 public:
  explicit CudaEvent(std::shared_ptr<CudaDevice> device) : device_(std::move(device)) {
    const std::scoped_lock lock(device_->mutex_);
    if (device_->spare_events_.empty()) {
      check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "make an event");
      return;
    }
    event_ = device_->spare_events_.back();
    device_->spare_events_.pop_back();
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override {
    const std::scoped_lock lock(device_->mutex_);
    device_->spare_events_.push_back(event_);
  }

  void record(Stream stream) { check(cudaEventRecord(event_, stream), "record an event"); }

  [[nodiscard]] bool has_happened() const override {
    static const auto kQuery =
        reinterpret_cast<decltype(&cuEventQuery)>(load_symbol("libcuda.so.1", "cuEventQuery"));
    // The driver and the runtime share their codes for these errors.
    const auto status = static_cast<cudaError_t>(kQuery(event_));
    if (status != cudaErrorNotReady) check(status, "finish the work in a stream");
    return status == cudaSuccess;
  }

  void hold_up(Stream stream) const override {
    check(cudaStreamWaitEvent(stream, event_, 0), "make a stream wait");
  }

 private:
  std::shared_ptr<CudaDevice> device_;
  cudaEvent_t event_ = nullptr;
};

CudaDevice::CudaDevice(int turn) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw Error(ErrorCode::unsupported,
                driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status));
  }
  if (turn >= 0) check(cudaSetDevice(turn % count), "choose a GPU");
  check(cudaGetDevice(&index_), "find the current GPU");
}

CudaDevice::~CudaDevice() {
  for (cudaEvent_t event : spare_events_) cudaEventDestroy(event);
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

void CudaDevice::check_usable(Stream stream) const {
  int current = 0;
  check(cudaGetDevice(&current), "find the current GPU");
  if (current != index_)
    throw_invalid("GPU {} is current, but the first call was on GPU {}", current, index_);
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &capture), "use the stream");
  if (capture != cudaStreamCaptureStatusNone) {
    throw Error(ErrorCode::unsupported, "Ringway's calls cannot be captured in a CUDA graph");
  }
}

void* CudaDevice::allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes on the GPU", bytes).c_str());
  return memory;
}

void CudaDevice::release(void* memory) noexcept { cudaFree(memory); }

void* CudaDevice::borrow(std::size_t bytes, Stream stream) {
  if (const std::scoped_lock lock(mutex_); !pool_) pool_ = pool_of(index_);
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream),
        "allocate scratch on the GPU");
  return memory;
}

void CudaDevice::give_back(void* memory, Stream stream) noexcept { cudaFreeAsync(memory, stream); }

void CudaDevice::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy GPU memory");
}

void CudaDevice::upload(void* to, const void* from, std::size_t bytes, Stream stream) {
  copy(to, from, bytes, stream);
  synchronize(stream);
}

void CudaDevice::download(void* to, const void* from, std::size_t bytes, Stream stream) {
  upload(to, from, bytes, stream);
}

Stream CudaDevice::own_stream() {
  if (stream_ != nullptr) return stream_;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "find the streams' priorities");
  check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, highest), "make a stream");
  return stream_;
}

std::unique_ptr<Event> CudaDevice::record(Stream stream) {
  auto event =
      std::make_unique<CudaEvent>(std::static_pointer_cast<CudaDevice>(shared_from_this()));
  event->record(stream);
  return event;
}

void CudaDevice::synchronize(Stream stream) {
  check(cudaStreamSynchronize(stream), "finish the work in a stream");
}

}  // namespace ringway::gpu

ringway::gpu::Device* ringway_open_device(int turn) { return new ringway::gpu::CudaDevice(turn); }
