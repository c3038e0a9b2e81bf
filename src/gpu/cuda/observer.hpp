#pragma once

#include <memory>

#include "gpu/device.hpp"

namespace ringway::gpu {

/// Waits for marks, in their order, on a thread of its own. Any call of CUDA can block while
/// another thread waits for a kernel of NCCL, so the threads that must notice a failure make none.
class Observer {
 public:
  explicit Observer(int gpu);
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  /// Does not wait for a stream that is stuck.
  ~Observer();

  Mark mark(Stream stream);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace ringway::gpu
