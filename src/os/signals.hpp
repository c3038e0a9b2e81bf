// Blocking signals and receiving them synchronously. Ringway never installs a signal handler.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace ringway::os {

using ProcessId = pid_t;

/// A value may also be the number of a signal that has no name here.
enum class Signal : int {
  hangup = SIGHUP,
  interrupt = SIGINT,
  quit = SIGQUIT,
  illegal_instruction = SIGILL,
  bus_error = SIGBUS,
  arithmetic_error = SIGFPE,
  kill = SIGKILL,
  user1 = SIGUSR1,
  segmentation_fault = SIGSEGV,
  user2 = SIGUSR2,
  terminate = SIGTERM,
  child_ended = SIGCHLD,
  power_failure = SIGPWR,
};

/// Returns a text such as "signal 9 (Killed)". It is not thread-safe.
std::string describe(Signal signal);

/// Returns false if the signal could not be sent.
bool send_signal(ProcessId process, Signal signal);
void restore_default_action(Signal signal);

struct ReceivedSignal {
  Signal signal;
  ProcessId sender;  ///< For `child_ended`, this is the child.
  bool from_kernel;  ///< The kernel sends the signals of a terminal, such as Ctrl-C.
};

class SignalSet {
 public:
  SignalSet(std::initializer_list<Signal> signals);

  /// Blocks these signals in this thread, and returns the set that was blocked before.
  [[nodiscard]] SignalSet block() const;
  /// Blocks exactly these signals in this thread, and unblocks all others.
  void set_as_mask() const;
  /// Takes one of these signals, which must be blocked. It may return early with no signal.
  [[nodiscard]] std::optional<ReceivedSignal> wait(Duration longest) const;

 private:
  sigset_t set_{};
};

/// Saves the actions of some signals, and restores them when it is destroyed.
class SignalActionGuard {
 public:
  SignalActionGuard(std::initializer_list<Signal> signals);
  SignalActionGuard(const SignalActionGuard&) = delete;
  SignalActionGuard& operator=(const SignalActionGuard&) = delete;
  ~SignalActionGuard();

 private:
  std::vector<std::pair<int, struct sigaction>> saved_;
};

}  // namespace ringway::os
