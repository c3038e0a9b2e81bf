// Calls whose data something else moves, such as a GPU.
//
// Such a call takes its number like any other. When the work is done, an empty all-reduce under its
// signature *concludes* it. So no rank returns from a call that the ranks disagree on, and none
// leaves while another's work still needs it.
#pragma once

#include <functional>

#include "control/watchdog.hpp"

namespace ringway::engine {

/// The work of a started call. Any thread may use it.
class Offload {
 public:
  Offload() = default;
  Offload(const Offload&) = delete;
  Offload& operator=(const Offload&) = delete;
  virtual ~Offload() = default;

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
