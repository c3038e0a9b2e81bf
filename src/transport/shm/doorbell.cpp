#include "transport/shm/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace ringway::transport {

void Doorbell::sleep(Duration longest) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
  const timespec timeout{seconds.count(), std::chrono::nanoseconds{longest - seconds}.count()};
  syscall(SYS_futex, &armed_, FUTEX_WAIT, 1, &timeout, nullptr, 0);
}

void Doorbell::wake() {
  if (armed_.exchange(0) != 0) syscall(SYS_futex, &armed_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace ringway::transport
