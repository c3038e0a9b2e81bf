#include "engine/backoff.hpp"

#include <thread>
#include <utility>

#include <hwy/cache_control.h>

#include "engine/yield_time.hpp"

namespace ringway::engine {
namespace {

/// A wait that ends within this many yields never reads the clock.
constexpr std::size_t kUntimedYields = 64;
/// A rank that waits for its turn has lost its caches, so each needless waking is expensive.
constexpr Duration kSleepUntilTurn = std::chrono::milliseconds{100};
/// The leaders of two CPUs seldom get further apart than this, unless a caller is late.
constexpr Duration kLeadersSpin = std::chrono::microseconds{50};

}  // namespace

bool Spinner::pause(bool eager) {
  if (++polls_ <= (eager ? spins_ : spins_ / 4)) {
    hwy::Pause();
    return true;
  }
  // A progress thread that yielded to a computing caller would lose a whole time slice; one that
  // sleeps gets the core back as soon as it is woken.
  if (!eager || !yields_) return false;
  if (polls_ > spins_ + kUntimedYields) {
    const Deadline now = Clock::now();
    if (polls_ == spins_ + kUntimedYields + 1) yields_since_ = now;
    if (now - yields_since_ >= kYieldTime) return false;
  }
  std::this_thread::yield();
  return true;
}

bool Spinner::keeps_cpu() {
  if (!yields_) return false;
  const Deadline now = Clock::now();
  if (keeps_cpu_until_ == Deadline{}) keeps_cpu_until_ = now + kLeadersSpin;
  return now < keeps_cpu_until_;
}

void Backoff::sleep(const exec::Run& stuck) {
  if (!stall_) stall_ = std::make_unique<control::Stall>();
  transport::Doorbell& doorbell = links_.shm().doorbell();
  if (sleep_ == Duration::zero() && stuck.program->takes_turns) {
    sleep_ = kSleepUntilTurn;
    doorbell.arm();
    // In place of a short first sleep, this gives time to a message whose ring was missed.
    return std::this_thread::yield();
  }
  if (sleep_ == Duration::zero()) {
    sleep_ = doorbell.is_armed() ? kLaterSleep : kFirstSleep;
    return doorbell.arm();
  }
  links_.sleep(std::exchange(sleep_, {}), stuck.awaits_shm);
  watchdog_.check(*stall_, stuck.signature, stuck.awaited_rank,
                  links_.state_of(stuck.awaited_rank));
}

}  // namespace ringway::engine
