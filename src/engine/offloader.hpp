// This header defines what a backend offers to a library that moves a call's data itself, such as a
// GPU library.
//
// An offloaded call takes a sequence number like any other call (`enter`). The library then does
// the work, while the watchdog watches the peers (`await`). Last, an empty all-reduce under the
// call's signature *concludes* the call. So no rank returns from a call on which the ranks
// disagree, and no rank leaves while another rank's work still needs it.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "bootstrap/settings.hpp"
#include "call/merging.hpp"
#include "engine/backend.hpp"
#include "engine/offload.hpp"

namespace ringway::engine {

class Offloader {
 public:
  Offloader(const Offloader&) = delete;
  Offloader& operator=(const Offloader&) = delete;

  /// Gives a call its sequence number. `check` returns the call's signature, or throws to refuse
  /// the call. A refused call uses up a number too.
  virtual call::Signature enter(Collective collective,
                                const std::function<call::Signature()>& check) = 0;
  /// Polls `stage` on this thread until the work is done, as `await_offload` describes.
  virtual void await(const call::Signature& call, const std::function<control::Stage()>& stage) = 0;
  /// Walks the merge tree of an `all_reduce_v`, and leaves the result in `payloads`.
  virtual void merge_all(const call::Signature& call, call::Payloads& payloads) = 0;

  /// Concludes a call whose work is done. `Backend::last_algorithm` then returns `library`, which
  /// must have static storage.
  virtual void conclude(const call::Signature& call, std::string_view library) = 0;
  /// Does the same without blocking: the progress engine waits for earlier calls and for `work`.
  virtual std::shared_ptr<Completion> start_conclusion(const call::Signature& call,
                                                       std::string_view library,
                                                       std::unique_ptr<OffloadedWork> work) = 0;

  /// Returns when all started calls are done.
  virtual void wait_until_idle() = 0;
  [[nodiscard]] virtual control::Watchdog& watchdog() = 0;
  [[nodiscard]] virtual const bootstrap::Settings& settings() const = 0;

 protected:
  Offloader() = default;
  ~Offloader() = default;
};

}  // namespace ringway::engine
