// Runs collectives to their end, on the caller's thread or on a progress thread.
//
// A blocking call with nothing before it runs on the caller's thread, with no lock (`finish`). A
// started call becomes a request in a queue, and the requests run one at a time. One thread at a
// time *drives* that queue: a caller that is waiting anyway, or else the progress thread, which
// starts with the first request.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/backend.hpp"
#include "engine/offload.hpp"
#include "exec/executor.hpp"

namespace ringway::engine {

/// A started call.
struct Request : Completion {
  exec::Run run;
  bool is_listed = false;  ///< `list_new_requests` has returned it.
  std::shared_ptr<const void> keeps_program_alive;
  std::unique_ptr<OffloadedWork> offload;  ///< If set, this work must end before `run` begins.
};

class ProgressEngine {
 public:
  ProgressEngine(exec::Executor& executor, exec::Links& links, control::Watchdog& watchdog,
                 const exec::Load& load)
      : executor_(executor), links_(links), watchdog_(watchdog), load_(load) {}
  ProgressEngine(const ProgressEngine&) = delete;
  ProgressEngine& operator=(const ProgressEngine&) = delete;
  /// Finishes all requests first.
  ~ProgressEngine();

  [[nodiscard]] bool is_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
  /// Runs a call to its end on this thread, with no lock. `is_idle` must be true.
  void finish(exec::Run& run) {
    try {
      if (!executor_.advance(run)) keep_advancing(run);
    } catch (const std::exception& error) {
      give_up(run, error);
    }
  }

  void start(std::shared_ptr<Request> request);
  /// Returns when the request is done, whether or not it failed, or at the deadline.
  void wait(const Completion& request, Deadline deadline = Deadline::max());
  void wait_until_idle();
  /// Returns the unfinished requests that no earlier call of this function has returned.
  std::vector<std::shared_ptr<Request>> list_new_requests();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void keep_advancing(exec::Run& run);
  [[noreturn]] void give_up(const exec::Run& run, const std::exception& error);
  void progress_loop();
  void drive(Lock& lock);
  void wait_for_driver(Lock& lock, Deadline deadline);
  void fail_all(const Error& failure);
  void finish_offload(Request& request);
  [[nodiscard]] const Error& fail_communicator(const std::exception& error);

  exec::Executor& executor_;
  exec::Links& links_;
  control::Watchdog& watchdog_;
  exec::Load load_;
  std::atomic<std::size_t> unfinished_ = 0;
  std::atomic<int> waiting_callers_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Request>> requests_;
  bool is_driven_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway::engine
