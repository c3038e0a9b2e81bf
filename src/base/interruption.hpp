// Lets a language's runtime end a thread's long waits, as Python must on Ctrl-C.
#pragma once

#include "base/units.hpp"

namespace ringway {

/// How long a wait may go on without a look at `is_interrupted`.
inline constexpr Duration kInterruptionInterval = std::chrono::milliseconds{50};

/// While it lives, this thread's waits call `poll` now and then, and fail once it returns true.
class Interruptible {
 public:
  explicit Interruptible(bool (*poll)()) noexcept;
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  [[nodiscard]] bool has_fired() const { return has_fired_; }

 private:
  friend bool is_interrupted();

  bool (*poll_)();
  Interruptible* outer_;
  Deadline next_poll_{};
  bool has_fired_ = false;
};

/// Always false outside an `Interruptible`, and so on Ringway's own threads.
bool is_interrupted();
/// For waits that no communicator stands behind yet.
void throw_if_interrupted();

}  // namespace ringway
