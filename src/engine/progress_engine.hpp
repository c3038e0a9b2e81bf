#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "engine/backend.hpp"
#include "engine/offload.hpp"
#include "exec/executor.hpp"

namespace ringway::engine {

/// A call that has been started.
struct Request : Completion {
  exec::Run run;
  int peer = -1;  ///< Of a send or a receive.
  bool is_send = false;
  std::shared_ptr<const void> keeps_program_alive;
  std::unique_ptr<OffloadedWork> offload;  ///< To be done before the run begins.
};

/// Decides which thread runs the executor: the caller's whenever it is waiting anyway, and
/// otherwise a progress thread, which starts with the first errand.
class ProgressEngine {
 public:
  ProgressEngine(exec::Executor& executor, exec::Links& links, control::Watchdog& watchdog,
                 bool oversubscribed)
      : executor_(executor), links_(links), watchdog_(watchdog), oversubscribed_(oversubscribed) {}
  ProgressEngine(const ProgressEngine&) = delete;
  ProgressEngine& operator=(const ProgressEngine&) = delete;
  /// Finishes all errands first.
  ~ProgressEngine();

  [[nodiscard]] bool is_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
  /// Runs a call to its end on this thread, with no lock. Only while idle.
  void finish(exec::Run& run);

  void start(std::shared_ptr<Request> request);
  /// Returns when the errand is done, whether or not it failed.
  void wait(const Completion& request);
  void wait_until_idle();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void serve();
  void drive(Lock& lock);
  void stand_by(Lock& lock);
  [[nodiscard]] std::vector<exec::Run*> runnable() const;
  void finish_offload(Request& request);
  void advance_until_change(std::span<exec::Run* const> runs);
  [[nodiscard]] const Error& failure_from(const std::exception& error);

  exec::Executor& executor_;
  exec::Links& links_;
  control::Watchdog& watchdog_;
  bool oversubscribed_;
  std::atomic<std::size_t> unfinished_ = 0;
  std::atomic<int> waiting_callers_ = 0;
  std::atomic<bool> has_new_request_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Request>> requests_;
  bool is_driven_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway::engine
