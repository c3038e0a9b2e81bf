// How a call leaves the interpreter, and how Ctrl-C reaches it there.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/interruption.hpp"

namespace ringway::python {

namespace nb = nanobind;

/// What a handler raises stays set on this thread.
inline bool run_signal_handlers() {
  const nb::gil_scoped_acquire gil;
  return gil && PyErr_CheckSignals() != 0;
}

/// If a signal handler raises while `action` waits, that exception replaces its outcome.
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

/// Lets one thread at a time use an object, which the GIL no longer does once it is released.
class Turns {
 public:
  /// Runs `action` in its turn, without the GIL.
  template <class Action>
  void take(const Action& action) {
    without_gil([&] {
      const std::scoped_lock turn(*this);
      action();
    });
  }

  void lock() {
    if (holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      throw_invalid("a merge or a signal handler may not use what its thread is waiting in");
    }
    for (bool is_mine = mutex_.try_lock(); !is_mine;) {
      throw_if_interrupted();
      is_mine = mutex_.try_lock_for(kInterruptionInterval);
    }
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }

  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace ringway::python
