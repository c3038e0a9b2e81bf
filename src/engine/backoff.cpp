#include "engine/backoff.hpp"

#include <algorithm>
#include <thread>

#include <hwy/cache_control.h>

namespace ringway::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kUntimedYields = 64;
/// Waking from sleep takes tens of microseconds, which is nothing against a wait this long.
constexpr Duration kYieldTime = 2ms;
constexpr Duration kFirstNap = 1ms;
constexpr Duration kNap = 20ms;

}  // namespace

void Backoff::rest(std::span<exec::Run* const> stuck, bool eager) {
  if (polls_ <= (eager ? spins_ : spins_ / 4)) return hwy::Pause();
  // A progress thread that yielded to a computing caller would lose a whole time slice; one that
  // sleeps gets the core back as soon as it is woken.
  if (eager && polls_ <= spins_ + kUntimedYields) return std::this_thread::yield();
  stalls_.resize(stuck.size());
  if (eager && Clock::now() - stalls_.front().since < kYieldTime) return std::this_thread::yield();

  transport::Doorbell& doorbell = links_.memory().doorbell();
  if (sleep_ == Duration::zero()) {
    sleep_ = doorbell.is_armed() ? kNap : kFirstNap;
    return doorbell.arm();
  }
  links_.sleep(std::exchange(sleep_, {}), std::ranges::any_of(stuck, &exec::Run::awaits_memory));
  for (std::size_t index = 0; index < stuck.size(); ++index) {
    const exec::Run& run = *stuck[index];
    watchdog_.check(stalls_[index], run.signature, run.awaited_rank,
                    links_.is_broken(run.awaited_rank));
  }
}

}  // namespace ringway::engine
