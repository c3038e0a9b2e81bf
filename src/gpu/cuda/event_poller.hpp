// Watches CUDA events on a separate thread.
//
// Any CUDA call can block while another thread waits for an NCCL kernel. The threads that must
// notice a failure therefore make no CUDA call while they wait. They read a flag that this thread
// sets.
#pragma once

#include <memory>

#include "gpu/device.hpp"

namespace ringway::gpu {

/// Waits for the events in the order in which they were recorded.
class EventPoller {
 public:
  explicit EventPoller(int gpu);
  EventPoller(const EventPoller&) = delete;
  EventPoller& operator=(const EventPoller&) = delete;
  /// Does not wait for a stream that is stuck.
  ~EventPoller();

  Event record(Stream stream);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace ringway::gpu
