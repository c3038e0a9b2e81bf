#include "os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/timespec.hpp"

namespace ringway::os {

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Duration longest) {
  const timespec timeout = to_timespec(longest);
  syscall(SYS_futex, &word, FUTEX_WAIT, expected, &timeout, nullptr, 0);
}

void futex_wake(std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace ringway::os
