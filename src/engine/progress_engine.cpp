#include "engine/progress_engine.hpp"

#include <algorithm>
#include <utility>

#include "base/interruption.hpp"
#include "engine/backoff.hpp"
#include "os/limits.hpp"

namespace ringway::engine {

ProgressEngine::~ProgressEngine() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(mutex_);
    stopping_ = true;
    // The destructor counts as a blocked caller, so the progress thread waits eagerly.
    ++waiting_callers_;
  }
  changed_.notify_all();
  thread_.join();
}

[[gnu::noinline]] void ProgressEngine::keep_advancing(exec::Run& run) {
  Backoff backoff(links_, watchdog_, load_);
  do {
    backoff.pause(run, /*eager=*/true);
  } while (!executor_.advance(run));
}

[[gnu::noinline]] void ProgressEngine::give_up(const exec::Run& run, const std::exception& error) {
  const Error& failure = fail_communicator(error);
  executor_.abandon(run);
  throw Error(failure);
}

void ProgressEngine::start(std::shared_ptr<Request> request) {
  {
    const Lock lock(mutex_);
    if (!thread_.joinable())
      thread_ = os::start_thread_or_explain("ringway-engine", [this] { progress_loop(); });
    requests_.push_back(std::move(request));
    ++unfinished_;
  }
  changed_.notify_all();
}

/// A caller with a deadline leaves the driving to the progress thread.
void ProgressEngine::wait(const Completion& request, Deadline deadline) {
  const bool has_deadline = deadline != Deadline::max();
  Lock lock(mutex_);
  ++waiting_callers_;
  while (!request.done && (!has_deadline || Clock::now() < deadline)) {
    is_driven_ || has_deadline ? wait_for_driver(lock, deadline) : drive(lock);
  }
  --waiting_callers_;
  if (!requests_.empty()) changed_.notify_all();
}

/// Sleeps while another thread drives the queue, but wakes up to check for an interruption.
void ProgressEngine::wait_for_driver(Lock& lock, Deadline deadline) {
  changed_.wait_until(lock, std::min(deadline, Clock::now() + kInterruptionInterval));
  lock.unlock();
  watchdog_.fail_if_interrupted();
  lock.lock();
}

void ProgressEngine::wait_until_idle() {
  while (!is_idle()) {
    Lock lock(mutex_);
    if (requests_.empty()) return;
    const std::shared_ptr<Request> latest = requests_.back();
    lock.unlock();
    wait(*latest);
  }
}

std::vector<std::shared_ptr<Request>> ProgressEngine::list_new_requests() {
  const Lock lock(mutex_);
  std::vector<std::shared_ptr<Request>> found;
  for (auto request = requests_.rbegin();
       request != requests_.rend() && !std::exchange((*request)->is_listed, true); ++request) {
    found.push_back(*request);
  }
  return found;
}

void ProgressEngine::progress_loop() {
  Lock lock(mutex_);
  while (!stopping_ || !requests_.empty()) {
    is_driven_ || requests_.empty() ? changed_.wait(lock) : drive(lock);
  }
}

/// Runs the oldest request to its end. A failure ends all unfinished requests.
void ProgressEngine::drive(Lock& lock) {
  is_driven_ = true;
  Request& oldest = *requests_.front();
  lock.unlock();
  const Error* failure = nullptr;
  try {
    if (oldest.offload) finish_offload(oldest);
    watchdog_.throw_if_failed();
    for (Backoff backoff(links_, watchdog_, load_); !executor_.advance(oldest.run);) {
      backoff.pause(oldest.run, /*eager=*/waiting_callers_ > 0);
    }
  } catch (const std::exception& error) {
    failure = &fail_communicator(error);
  }
  lock.lock();
  is_driven_ = false;
  if (failure != nullptr) {
    fail_all(*failure);
  } else {
    oldest.done = true;
    requests_.pop_front();
    --unfinished_;
  }
  changed_.notify_all();
}

void ProgressEngine::fail_all(const Error& failure) {
  for (const std::shared_ptr<Request>& request : std::exchange(requests_, {})) {
    if (const auto offload = std::move(request->offload)) offload->cancel();
    executor_.abandon(request->run);
    request->failure = failure;
    request->done = true;
    --unfinished_;
  }
}

void ProgressEngine::finish_offload(Request& request) {
  await_offload(
      watchdog_, request.run.signature, [&] { return request.offload->stage(); },
      [this] { return waiting_callers_ > 0 && !load_.throttled_here; });
  request.offload.reset();
}

/// A call that stops half-way leaves the links in an unknown state, so any exception fails all
/// ranks. Returns the communicator's first failure, which may be an earlier one.
const Error& ProgressEngine::fail_communicator(const std::exception& error) {
  return watchdog_.blame_self(ErrorCode::system, std::string("failed: ") + error.what());
}

}  // namespace ringway::engine
