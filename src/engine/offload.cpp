#include "engine/offload.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "engine/yield_time.hpp"

namespace ringway::engine {
namespace {

using namespace std::chrono_literals;

/// Nothing wakes this thread when the work ends. So each sleep lasts only 1/64 of the time waited
/// so far, which is also the most that sleeping can add to the wait.
constexpr int kSleepDivisor = 64;
constexpr Duration kMaxSleep = 10ms;

}  // namespace

void await_offload(control::Watchdog& watchdog, const call::Signature& call,
                   const std::function<control::Stage()>& stage,
                   const std::function<bool()>& is_eager) {
  control::Stall stall;
  control::Stage announced = control::Stage::done;
  for (control::Stage before = control::Stage::done;;) {
    watchdog.throw_if_failed();
    control::Stage now = control::Stage::done;
    try {
      now = stage();
    } catch (const std::exception& error) {
      watchdog.offload_failed(call, error.what());
    }
    if (std::exchange(before, now) != now) stall = {};

    const Duration waited = Clock::now() - stall.since;
    // Peers ask for the stage to find the rank at fault, which matters only in a long wait.
    if (now != announced && (now == control::Stage::done || waited >= kYieldTime)) {
      watchdog.announce(call, announced = now);
    }
    if (now == control::Stage::done) return;
    watchdog.check_offload(stall, call);
    if (waited < kYieldTime && is_eager()) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / kSleepDivisor, kMaxSleep));
    }
  }
}

}  // namespace ringway::engine
