#include "engine/offload.hpp"

#include <algorithm>
#include <thread>

namespace ringway::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration kOffloadYieldTime = 2ms;
/// Nothing wakes a sleeper, so a nap is a small part of the wait so far, and lengthens it little.
constexpr int kNapsInWait = 64;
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
    if (now != announced && (now == control::Stage::done || waited >= kOffloadYieldTime)) {
      watchdog.announce(call, announced = now);
    }
    if (now == control::Stage::done) return;
    watchdog.check_offload(stall, call);
    if (waited < kOffloadYieldTime && is_eager()) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / kNapsInWait, kMaxSleep));
    }
  }
}

}  // namespace ringway::engine
