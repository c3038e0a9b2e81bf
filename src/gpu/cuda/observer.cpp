#include "gpu/cuda/observer.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>

#include "base/units.hpp"
#include "gpu/cuda/cuda_device.hpp"
#include "os/thread.hpp"

namespace ringway::gpu {
namespace {

/// Waking from sleep takes tens of microseconds, which is nothing against a wait this long.
constexpr Duration kPollingTime = std::chrono::milliseconds{2};

struct Watch {
  std::shared_ptr<CUevent_st> event;
  std::shared_ptr<std::atomic<cudaError_t>> status;
};

cudaError_t wait_for(cudaEvent_t event) {
  for (const Deadline end = Clock::now() + kPollingTime; Clock::now() < end;) {
    if (const cudaError_t status = cudaEventQuery(event); status != cudaErrorNotReady)
      return status;
    std::this_thread::yield();
  }
  return cudaEventSynchronize(event);
}

}  // namespace

struct Observer::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Watch> watches;
  bool stopping = false;

  void serve(int gpu) {
    cudaSetDevice(gpu);
    // Or waiting would spoil a graph that the program captures in another stream.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    for (std::unique_lock lock(mutex);; lock.lock()) {
      changed.wait(lock, [this] { return stopping || !watches.empty(); });
      if (stopping) return;
      Watch watch = std::move(watches.front());
      watches.pop_front();
      lock.unlock();
      const cudaError_t status = wait_for(watch.event.get());
      watch.event.reset();  // First, since the program may end as soon as it sees the status.
      *watch.status = status;
    }
  }
};

Observer::Observer(int gpu) : shared_(std::make_shared<Shared>()) {
  os::start_thread("ringway-gpu", [gpu, shared = shared_] { shared->serve(gpu); }).detach();
}

Observer::~Observer() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_one();
}

Mark Observer::mark(Stream stream) {
  const auto status = std::make_shared<std::atomic<cudaError_t>>(cudaErrorNotReady);
  Watch watch{record_event(stream, cudaEventBlockingSync), status};
  const std::scoped_lock lock(shared_->mutex);
  shared_->watches.push_back(std::move(watch));
  shared_->changed.notify_one();
  return [status] {
    const cudaError_t now = *status;
    if (now != cudaErrorNotReady && now != cudaSuccess) fail(now, "finish the work in a stream");
    return now == cudaSuccess;
  };
}

}  // namespace ringway::gpu
