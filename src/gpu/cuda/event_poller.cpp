#include "gpu/cuda/event_poller.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>

#include "base/units.hpp"
#include "gpu/cuda/cuda_device.hpp"
#include "os/thread.hpp"

namespace ringway::gpu {
namespace {

/// Waking from sleep takes tens of microseconds, which is negligible after a wait this long.
constexpr Duration kPollingTime = std::chrono::milliseconds{2};

struct PendingEvent {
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

struct EventPoller::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<PendingEvent> events;
  bool stopping = false;

  void serve(int gpu) {
    cudaSetDevice(gpu);
    // In the default mode, waiting would invalidate a graph that is being captured in another
    // stream.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    for (std::unique_lock lock(mutex);; lock.lock()) {
      changed.wait(lock, [this] { return stopping || !events.empty(); });
      if (stopping) return;
      PendingEvent pending = std::move(events.front());
      events.pop_front();
      lock.unlock();
      const cudaError_t status = wait_for(pending.event.get());
      // The event is destroyed first, because the program may exit as soon as it sees the status.
      pending.event.reset();
      *pending.status = status;
    }
  }
};

EventPoller::EventPoller(int gpu) : shared_(std::make_shared<Shared>()) {
  os::start_thread("ringway-gpu", [gpu, shared = shared_] { shared->serve(gpu); }).detach();
}

EventPoller::~EventPoller() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_one();
}

Event EventPoller::record(Stream stream) {
  const auto status = std::make_shared<std::atomic<cudaError_t>>(cudaErrorNotReady);
  PendingEvent pending{record_event(stream, cudaEventBlockingSync), status};
  const std::scoped_lock lock(shared_->mutex);
  shared_->events.push_back(std::move(pending));
  shared_->changed.notify_one();
  return [status] {
    const cudaError_t now = *status;
    if (now != cudaErrorNotReady && now != cudaSuccess) fail(now, "finish the work in a stream");
    return now == cudaSuccess;
  };
}

}  // namespace ringway::gpu
