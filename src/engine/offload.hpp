// Waiting for the work of an offloaded call. engine/offloader.hpp describes such calls.
#pragma once

#include <functional>

#include "control/watchdog.hpp"

namespace ringway::engine {

/// The work of a started call. Any thread may use it.
class OffloadedWork {
 public:
  OffloadedWork() = default;
  OffloadedWork(const OffloadedWork&) = delete;
  OffloadedWork& operator=(const OffloadedWork&) = delete;
  virtual ~OffloadedWork() = default;

  /// Does not block, and throws if the work has failed.
  virtual control::Stage stage() = 0;
  /// Returns when the work no longer touches the caller's buffers.
  virtual void cancel() noexcept = 0;
};

/// Polls until the work is done. If it throws, or the watchdog loses patience, the communicator
/// fails. `is_eager` tells whether a caller is waiting.
void await_offload(control::Watchdog& watchdog, const call::Signature& call,
                   const std::function<control::Stage()>& stage,
                   const std::function<bool()>& is_eager);

}  // namespace ringway::engine
