#include "runtime/driver.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/interruption.hpp"
#include "base/thread.hpp"
#include "runtime/waiter.hpp"

namespace ringway {

Driver::~Driver() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(mutex_);
    stopping_ = true;
    ++waiting_callers_;
  }
  changed_.notify_all();
  thread_.join();
}

void Driver::finish(Run& run) {
  try {
    if (executor_.advance(run)) return;
    Waiter waiter(links_, watchdog_, crowded_);
    const std::array stuck{&run};
    do {
      waiter.pause(stuck, /*eager=*/true);
    } while (!executor_.advance(run));
  } catch (const std::exception& error) {
    const Error& failure = failure_from(error);
    executor_.abandon(run);
    throw Error(failure);
  }
}

void Driver::start(std::shared_ptr<Errand> errand) {
  const bool joins_others = errand->peer >= 0;
  {
    const Lock lock(mutex_);
    if (!thread_.joinable()) thread_ = start_thread("ringway-driver", [this] { serve(); });
    errands_.push_back(std::move(errand));
    ++unfinished_;
    if (joins_others) has_new_errand_ = true;
  }
  changed_.notify_all();
  if (joins_others) links_.wake();
}

void Driver::wait(const Completion& errand) {
  Lock lock(mutex_);
  ++waiting_callers_;
  while (!errand.done) is_driven_ ? stand_by(lock) : drive(lock);
  --waiting_callers_;
  if (!errands_.empty()) changed_.notify_all();
}

/// While another thread drives.
void Driver::stand_by(Lock& lock) {
  changed_.wait_for(lock, kInterruptionInterval);
  lock.unlock();
  watchdog_.fail_if_interrupted();
  lock.lock();
}

void Driver::wait_until_idle() {
  while (!is_idle()) {
    Lock lock(mutex_);
    if (errands_.empty()) return;
    const std::shared_ptr<Errand> latest = errands_.back();
    lock.unlock();
    wait(*latest);
  }
}

void Driver::serve() {
  Lock lock(mutex_);
  while (!stopping_ || !errands_.empty()) {
    is_driven_ || errands_.empty() ? changed_.wait(lock) : drive(lock);
  }
}

/// Works until an errand ends or a new one could join in.
void Driver::drive(Lock& lock) {
  is_driven_ = true;
  has_new_errand_ = false;
  const Error* failure = nullptr;
  try {
    const std::vector<Run*> runs = runnable();
    Errand& oldest = *errands_.front();
    lock.unlock();
    if (oldest.offload) finish_offload(oldest);
    advance_until_change(runs);
  } catch (const std::exception& error) {
    failure = &failure_from(error);
  }
  if (!lock) lock.lock();
  is_driven_ = false;
  errands_.remove_if([&](const std::shared_ptr<Errand>& errand) {
    if (!errand->run.finished) {
      if (failure == nullptr) return false;
      if (const auto offload = std::move(errand->offload)) offload->cancel();
      executor_.abandon(errand->run);
      errand->failure = *failure;
    }
    errand->done = true;
    --unfinished_;
    return true;
  });
  changed_.notify_all();
}

/// The oldest errand, or all the sends and receives before the next collective, one on each link.
std::vector<Run*> Driver::runnable() const {
  if (errands_.front()->peer < 0) return {&errands_.front()->run};
  std::vector<Run*> runs;
  std::set<std::pair<int, bool>> busy;
  for (const std::shared_ptr<Errand>& errand : errands_) {
    if (errand->peer < 0) break;
    if (busy.emplace(errand->peer, errand->is_send).second) runs.push_back(&errand->run);
  }
  return runs;
}

void Driver::finish_offload(Errand& errand) {
  await_offload(
      watchdog_, errand.run.signature, [&] { return errand.offload->stage(); },
      [this] { return waiting_callers_ > 0; });
  errand.offload.reset();
}

void Driver::advance_until_change(std::span<Run* const> runs) {
  watchdog_.throw_if_failed();
  Waiter waiter(links_, watchdog_, crowded_);
  while (std::ranges::count_if(runs, [this](Run* run) { return executor_.advance(*run); }) == 0 &&
         !has_new_errand_) {
    waiter.pause(runs, /*eager=*/waiting_callers_ > 0);
  }
}

/// Whatever stops a call half-way leaves the links in an unknown state, and so fails all ranks.
const Error& Driver::failure_from(const std::exception& error) {
  return watchdog_.blame_self(ErrorCode::system, std::string("failed: ") + error.what());
}

}  // namespace ringway
