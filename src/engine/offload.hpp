// Waiting for the work of an offloaded call. engine/offloader.hpp describes such calls.
#pragma once

#include <functional>

#include "control/watchdog.hpp"

namespace ringway::engine {

/// The work that another library does for a started call. Any thread may use this object.
class OffloadedWork {
 public:
  OffloadedWork() = default;
  OffloadedWork(const OffloadedWork&) = delete;
  OffloadedWork& operator=(const OffloadedWork&) = delete;
  virtual ~OffloadedWork() = default;

  /// Returns without blocking, and throws if the work has failed.
  virtual control::Stage stage() = 0;
  /// Returns when the work no longer touches the caller's buffers.
  virtual void cancel() noexcept = 0;
};

/// Polls `stage` until the work is done. The communicator fails if `stage` throws, or if the
/// watchdog finds a timeout or a lost peer. `is_eager` returns true while a caller is blocked on
/// the work; the thread then yields for a while before it starts to sleep.
void await_offload(control::Watchdog& watchdog, const call::Signature& call,
                   const std::function<control::Stage()>& stage,
                   const std::function<bool()>& is_eager);

}  // namespace ringway::engine
