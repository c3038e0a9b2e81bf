#include "transport/shm/doorbell.hpp"

#include "os/futex.hpp"

namespace ringway::transport {

void Doorbell::sleep(Duration longest) { os::futex_wait(armed_, 1, longest); }

void Doorbell::wake() {
  if (armed_.exchange(0) != 0) os::futex_wake(armed_);
}

}  // namespace ringway::transport
