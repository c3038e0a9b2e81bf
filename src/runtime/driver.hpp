#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/backend.hpp"
#include "runtime/executor.hpp"
#include "runtime/offload.hpp"

namespace ringway {

/// A call that has been started.
struct Errand : Completion {
  Run run;
  int peer = -1;  ///< Of a send or a receive.
  bool is_send = false;
  std::shared_ptr<const void> keeps_program_alive;
  std::unique_ptr<Offload> offload;  ///< To be done before the run begins.
};

/// Decides which thread runs the executor: the caller's whenever it is waiting anyway, and
/// otherwise a progress thread, which starts with the first errand.
class Driver {
 public:
  Driver(Executor& executor, Links& links, Watchdog& watchdog, bool crowded)
      : executor_(executor), links_(links), watchdog_(watchdog), crowded_(crowded) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  /// Finishes all errands first.
  ~Driver();

  [[nodiscard]] bool is_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
  /// Runs a call to its end on this thread, with no lock. Only while idle.
  void finish(Run& run);

  void start(std::shared_ptr<Errand> errand);
  /// Returns when the errand is done, whether or not it failed.
  void wait(const Completion& errand);
  void wait_until_idle();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void serve();
  void drive(Lock& lock);
  void stand_by(Lock& lock);
  [[nodiscard]] std::vector<Run*> runnable() const;
  void finish_offload(Errand& errand);
  void advance_until_change(std::span<Run* const> runs);
  [[nodiscard]] const Error& failure_from(const std::exception& error);

  Executor& executor_;
  Links& links_;
  Watchdog& watchdog_;
  bool crowded_;
  std::atomic<std::size_t> unfinished_ = 0;
  std::atomic<int> waiting_callers_ = 0;
  std::atomic<bool> has_new_errand_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Errand>> errands_;
  bool is_driven_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway
