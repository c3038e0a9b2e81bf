// Decides which thread runs the exchange of sends and receives, and how that thread waits.
//
// While no message is unfinished, the exchange belongs to the thread that issues calls. A send or a
// receive that can finish at once then takes no lock. Otherwise the exchange is *shared*, and
// threads take *turns* with it under a lock: each caller that waits for a message, and while there
// is none, a progress thread. A turn never blocks, so any number of callers may wait.
//
// One of those threads at a time sleeps on the links, and the others sleep until it wakes. A turn
// that changes anything wakes the sleeper, because it may have to wait for other links now.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "engine/exchange.hpp"
#include "engine/wake_budget.hpp"

namespace ringway::engine {

/// One thread at a time may issue calls. Any thread may call `wait`, `cancel` and
/// `cancel_receives`.
class MessageEngine {
 public:
  /// A communicator that never sends or receives pays for no exchange and no thread.
  explicit MessageEngine(const Exchange::Context& context);
  MessageEngine(const MessageEngine&) = delete;
  MessageEngine& operator=(const MessageEngine&) = delete;
  ~MessageEngine();

  [[nodiscard]] bool is_idle() const { return !is_shared_.load(std::memory_order_acquire); }
  /// Does what `Exchange::begin` does.
  std::shared_ptr<Message> issue(const Transfer& transfer);
  /// Returns when the message is done, or at the deadline. With a deadline, the communicator's
  /// timeout does not apply.
  void wait(const Message& message, Deadline deadline = Deadline::max());
  void wait_until_idle();
  /// Waits for all messages, and then until the peers' hosts have all that was sent.
  void finish();
  bool cancel(Message& message);
  void cancel_receives();
  /// No other thread uses the heap or the settings while the result holds its lock.
  [[nodiscard]] std::unique_lock<std::mutex> pause() { return Lock(turn_mutex_); }

  // These are the functions of `Exchange`. The last two throw the communicator's failure.
  std::vector<std::uint64_t> begin_close();
  void await_arrivals(std::uint64_t count);
  void end_close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void open_exchange();
  std::shared_ptr<Message> issue_shared(const Transfer& transfer);
  void keep_going(const Message* issued);
  template <class Action>
  bool take_turn(const Action& action, bool is_sleeper = false);
  template <class Action>
  bool take_turn_locked(const Action& action, bool is_sleeper);
  template <class Action>
  void use_as_issuer(const Action& action);
  const Error& fail_all(const std::exception& error);
  void wake_sleeper();
  void sleep(const Message* awaited, Duration longest, Duration if_mixed);
  void hand_over(bool at_once = false);
  void end_deferral();
  void progress_loop();
  void serve(std::size_t visits);

  Exchange::Context context_;
  control::Watchdog watchdog_;
  std::unique_ptr<Exchange> exchange_;

  std::mutex turn_mutex_;
  /// Only the issuing thread sets this, and only a turn clears it.
  std::atomic<bool> is_shared_ = false;
  std::atomic<bool> is_busy_ = false;  // This is `Exchange::is_busy` after the latest turn.
  std::atomic<int> waiting_callers_ = 0;
  std::atomic<std::size_t> visits_ = 0;  // This counts the callers' waits.
  std::atomic<bool> has_sleeper_ = false;
  std::atomic<bool> has_inbox_ = false;
  std::atomic<bool> has_deferred_ = false;  // `wake_budget_` may need to be settled.

  std::mutex mutex_;  // A thread that needs both locks takes this one last.
  std::condition_variable sleeper_woke_;
  std::condition_variable has_work_;
  Message::List inbox_;  // These were issued during another thread's turn.
  bool sleeper_is_caller_ = false;
  bool is_needed_ = false;     // The progress thread must not linger before it serves.
  bool is_lingering_ = false;  // The progress thread sleeps, but will wake by itself.
  WakeBudget wake_budget_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway::engine
