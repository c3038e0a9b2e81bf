// This header says how calls release the GIL, and how Ctrl-C interrupts them.
//
// Python runs signal handlers only while it holds the GIL. So the library's waits call back at
// intervals, and the callback takes the GIL briefly to run any pending handlers.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/interruption.hpp"

namespace ringway::python {

namespace nb = nanobind;

/// Returns true if a handler raised an exception, which then stays set on this thread.
inline bool run_signal_handlers() {
  const nb::gil_scoped_acquire gil;
  return gil && PyErr_CheckSignals() != 0;
}

/// Runs `action` with the GIL released. If a signal handler raises an exception while `action`
/// waits, that exception is thrown instead of any exception from `action`.
template <class Action>
void without_gil(const Action& action) {
  const Interruptible interruptible(run_signal_handlers);
  try {
    const nb::gil_scoped_release released;
    action();
  } catch (const std::exception&) {
    if (!interruptible.has_fired()) throw;
  }
  if (interruptible.has_fired()) throw nb::python_error();
}

/// The lock of an object that is used while the GIL is released. Ctrl-C can interrupt a wait for
/// the lock, and a thread that locks it twice gets an error instead of a deadlock.
class ObjectMutex {
 public:
  /// Releases the GIL, and runs `action` while holding the lock.
  template <class Action>
  void run_locked(const Action& action) {
    without_gil([&] {
      const std::scoped_lock lock(*this);
      action();
    });
  }

  void lock() {
    if (owner_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      throw_invalid(
          "a merge or a signal handler may not use a communicator or sketch while its thread is in "
          "a call on that object");
    }
    for (bool is_locked = mutex_.try_lock(); !is_locked;) {
      throw_if_interrupted();
      is_locked = mutex_.try_lock_for(kInterruptionInterval);
    }
    owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }

  void unlock() {
    owner_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> owner_;
};

}  // namespace ringway::python
