#include "runtime/offload.hpp"

#include <algorithm>
#include <thread>

namespace ringway {
namespace {

using namespace std::chrono_literals;

constexpr Duration kYieldTime = 2ms;
/// Nothing wakes a sleeper, so a nap is a small part of the wait so far, and lengthens it little.
constexpr int kNapsInWait = 64;
constexpr Duration kLongestNap = 10ms;

}  // namespace

void await_offload(Watchdog& watchdog, const Signature& call, const std::function<Stage()>& stage,
                   const std::function<bool()>& is_eager) {
  Stall stall;
  Stage announced = Stage::done;
  for (Stage before = Stage::done;;) {
    watchdog.throw_if_failed();
    Stage now = Stage::done;
    try {
      now = stage();
    } catch (const std::exception& error) {
      watchdog.offload_failed(call, error.what());
    }
    if (std::exchange(before, now) != now) stall = {};

    const Duration waited = Clock::now() - stall.since;
    if (now != announced && (now == Stage::done || waited >= kYieldTime)) {
      watchdog.announce(call, announced = now);
    }
    if (now == Stage::done) return;
    watchdog.check_offload(stall, call);
    if (waited < kYieldTime && is_eager()) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / kNapsInWait, kLongestNap));
    }
  }
}

}  // namespace ringway
