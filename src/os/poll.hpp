// Sleeping until one of several descriptors is ready, and waking a thread that sleeps in this way.
#pragma once

#include <poll.h>

#include <span>

#include "base/units.hpp"
#include "os/file_descriptor.hpp"

namespace ringway::os {

/// The conditions of a descriptor that end a wait. An error or a hang-up always ends it too.
struct Interest {
  bool read = false;
  bool write = false;
};

/// A descriptor to wait for, and after the wait, the outcome. A wait ignores an inactive event.
class PollEvent {
 public:
  PollEvent() = default;
  /// The event is inactive if `descriptor` is negative or `interest` is empty.
  PollEvent(int descriptor, Interest interest)
      : entry_{interest.read || interest.write ? descriptor : -1,
               static_cast<short>((interest.read ? POLLIN : 0) | (interest.write ? POLLOUT : 0)),
               0} {}

  static PollEvent readable(int descriptor) { return {descriptor, {.read = true}}; }
  [[nodiscard]] PollEvent without_reading() const {
    return {entry_.fd, {.write = (entry_.events & POLLOUT) != 0}};
  }

  [[nodiscard]] int descriptor() const { return entry_.fd; }
  [[nodiscard]] bool is_active() const { return entry_.fd >= 0; }
  /// Returns true if the latest wait found the descriptor ready, broken or closed.
  [[nodiscard]] bool is_ready() const { return entry_.revents != 0; }

 private:
  pollfd entry_{-1, 0, 0};
};

/// Sleeps until one of the events is ready, or for `longest`. A signal also ends the sleep.
void wait_for(std::span<PollEvent> events, Duration longest);
/// Sleeps like `wait_for`, but throws if this thread is interrupted (see base/interruption.hpp).
void wait_interruptibly(std::span<PollEvent> events, Duration longest);

/// Wakes a thread that waits for `event()`. The event stays ready from `raise` until `clear`.
class WakeupFd {
 public:
  WakeupFd();
  [[nodiscard]] PollEvent event() const { return PollEvent::readable(descriptor_.get()); }
  void raise() const;
  void clear() const;

 private:
  FileDescriptor descriptor_;
};

}  // namespace ringway::os
