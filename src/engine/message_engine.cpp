#include "engine/message_engine.hpp"

#include <algorithm>
#include <utility>

#include "engine/backoff.hpp"
#include "os/limits.hpp"

namespace ringway::engine {
namespace {

/// A thread that is kept awake by other messages still checks its own after this many turns.
constexpr std::size_t kTurnsPerCheck = 1024;
/// The progress thread sleeps this long while nothing moves.
constexpr Duration kIdleSleep = std::chrono::milliseconds{100};
/// A receive of at most this size is not urgent, because its sender need not wait.
constexpr std::size_t kMaxLingeringBytes = 4 * kKiB;

}  // namespace

MessageEngine::MessageEngine(const Exchange::Context& context)
    : context_(context),
      watchdog_(context.layout.context.rank, context.peer_infos, context.settings, context.control,
                control::Circuit::messages) {}

MessageEngine::~MessageEngine() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(mutex_);
    stopping_ = true;
    ++visits_;
  }
  has_work_.notify_all();
  wake_sleeper();
  thread_.join();
}

[[gnu::noinline]] void MessageEngine::open_exchange() {
  if (!exchange_) exchange_ = std::make_unique<Exchange>(context_, watchdog_);
}

/// A message that stops half-way leaves its link in an unknown state, so any exception fails all
/// ranks.
[[gnu::noinline]] const Error& MessageEngine::fail_all(const std::exception& error) {
  const Error& failure =
      watchdog_.blame_self(ErrorCode::system, std::string("failed: ") + error.what());
  if (exchange_) exchange_->fail_all(failure);
  return failure;
}

/// Runs `action` unless the exchange is idle. Returns whether anything has changed.
template <class Action>
bool MessageEngine::take_turn(const Action& action, bool is_sleeper) {
  const Lock turn(turn_mutex_);
  return is_shared_ && take_turn_locked(action, is_sleeper);
}

template <class Action>
bool MessageEngine::take_turn_locked(const Action& action, bool is_sleeper) {
  const std::size_t before = exchange_->links().progress();
  try {
    if (has_inbox_) {
      Lock lock(mutex_);
      has_inbox_ = false;
      Message::List messages = std::exchange(inbox_, {});
      lock.unlock();
      exchange_->enqueue(std::move(messages));
    }
    action();
  } catch (const std::exception& error) {
    fail_all(error);
  }
  const bool has_changed = exchange_->links().progress() != before;
  if (has_changed && !is_sleeper) wake_sleeper();
  if (exchange_->has_work()) {
    if (!is_shared_) is_shared_ = true;
    if (exchange_->is_busy() != is_busy_) is_busy_ = exchange_->is_busy();
  } else {
    const Lock lock(mutex_);
    if (inbox_.empty()) is_shared_.store(false, std::memory_order_release);
  }
  return has_changed;
}

/// Runs `action` even if the exchange is idle, and then throws if the communicator has failed.
template <class Action>
void MessageEngine::use_as_issuer(const Action& action) {
  {
    const Lock turn(turn_mutex_);
    open_exchange();
    take_turn_locked(action, /*is_sleeper=*/false);
  }
  hand_over();
  watchdog_.throw_if_failed();
}

std::shared_ptr<Message> MessageEngine::issue(const Transfer& transfer) {
  if (!is_idle()) [[unlikely]] {
    return issue_shared(transfer);
  }
  std::shared_ptr<Message> message;
  try {
    if (!exchange_) open_exchange();
    message = exchange_->begin(transfer);
  } catch (const std::exception& error) {
    throw Error(fail_all(error));
  }
  if (exchange_->has_work()) {
    is_busy_.store(exchange_->is_busy(), std::memory_order_relaxed);
    is_shared_ = true;
    keep_going(message.get());
  }
  return message;
}

[[gnu::noinline]] std::shared_ptr<Message> MessageEngine::issue_shared(const Transfer& transfer) {
  if (transfer.will_wait) end_deferral();
  std::shared_ptr<Message> message;
  if (const Lock turn(turn_mutex_, std::try_to_lock); turn) {
    bool has_begun = false;
    take_turn_locked(
        [&] {
          message = exchange_->begin(transfer);
          has_begun = true;
        },
        /*is_sleeper=*/false);
    if (!has_begun) watchdog_.throw_if_failed();
  } else {
    // The other thread's turn may be a long copy.
    message = std::make_shared<Message>(transfer);
    {
      const Lock lock(mutex_);
      inbox_.push_back(message);
      has_inbox_ = true;
      is_shared_ = true;
    }
    wake_sleeper();
  }
  keep_going(message.get());
  return message;
}

/// Makes sure that some thread takes turns after `issued`, which may be null.
[[gnu::noinline]] void MessageEngine::keep_going(const Message* issued) {
  if (issued == nullptr || issued->done) {
    hand_over();
  } else if (!issued->will_wait) {
    hand_over(/*at_once=*/issued->is_send() ? !issued->is_left_to_receiver
                                            : issued->bytes > kMaxLingeringBytes);
  }
}

void MessageEngine::wake_sleeper() {
  if (!has_sleeper_) return;
  exchange_->links().wake();
  const Lock lock(mutex_);
  sleeper_woke_.notify_all();
}

/// Leaves what is unfinished to the progress thread, unless a caller is waiting.
void MessageEngine::hand_over(bool at_once) {
  if (!is_shared_ || waiting_callers_ > 0) return;
  Lock lock(mutex_);
  if (!thread_.joinable()) {
    try {
      thread_ = os::start_thread_or_explain("ringway-message", [this] { progress_loop(); });
    } catch (const std::exception& error) {
      lock.unlock();
      take_turn([&] { fail_all(error); });
      return;
    }
  }
  is_needed_ |= at_once || is_busy_;
  if (is_lingering_) {
    if (!is_needed_) return;
    has_deferred_ = wake_budget_.try_defer(Clock::now());
    if (has_deferred_) return;
  }
  lock.unlock();
  has_work_.notify_one();
}

void MessageEngine::end_deferral() {
  if (!has_deferred_) return;
  const Lock lock(mutex_);
  has_deferred_ = false;
  wake_budget_.settle(Clock::now());
}

void MessageEngine::sleep(const Message* awaited, Duration longest, Duration if_mixed) {
  const auto is_over = [&] { return awaited != nullptr && awaited->is_ready(); };
  Lock lock(mutex_);
  if (has_sleeper_) {
    if (!sleeper_is_caller_) exchange_->links().wake();
    if (!is_over()) sleeper_woke_.wait_for(lock, longest);
    return;
  }
  has_sleeper_ = true;
  sleeper_is_caller_ = awaited != nullptr;
  lock.unlock();

  std::optional<Exchange::Sleep> plan;
  const bool has_changed = take_turn(
      [&] {
        transport::Doorbell& doorbell = exchange_->links().shm().doorbell();
        if (!doorbell.is_armed()) longest = std::min(longest, kFirstSleep);
        doorbell.arm();
        exchange_->progress();
        plan = exchange_->prepare_to_sleep(longest, if_mixed);
      },
      /*is_sleeper=*/true);
  try {
    if (plan && !has_changed && !has_inbox_ && !is_over())
      exchange_->links().sleep_on(std::move(plan->events), plan->longest);
  } catch (const std::exception& error) {
    take_turn([&] { fail_all(error); }, /*is_sleeper=*/true);
  }
  lock.lock();
  has_sleeper_ = false;
  sleeper_woke_.notify_all();
}

void MessageEngine::wait(const Message& message, Deadline deadline) {
  const bool has_deadline = deadline != Deadline::max();
  Exchange::Wait wait{message, /*has_timeout=*/!has_deadline};
  Spinner spinner(context_.load);
  end_deferral();
  ++waiting_callers_;
  visits_.fetch_add(1, std::memory_order_relaxed);
  for (std::size_t turns = 1; !message.done; ++turns) {
    const bool has_moved = take_turn([&] { exchange_->progress_towards(message); });
    if (has_moved) spinner.reset();
    if (message.done) break;
    const Duration left = has_deadline ? deadline - Clock::now() : kLaterSleep;
    if (left <= Duration::zero() && !message.is_doomed) break;
    if (has_moved || spinner.pause(/*eager=*/true)) {
      if (turns % kTurnsPerCheck != 0 && !message.is_doomed) continue;
    } else {
      sleep(&message, std::min(left, kLaterSleep), exec::kDoorbellCheckInterval);
    }
    // A signal handler may run here, so this thread holds no lock.
    watchdog_.fail_if_interrupted();
    const auto check = [&] {
      exchange_->progress();
      exchange_->check(wait);
    };
    if (take_turn(check)) spinner.reset();
  }
  --waiting_callers_;
  hand_over();
}

void MessageEngine::wait_until_idle() {
  for (std::shared_ptr<Message> message;; message.reset()) {
    take_turn([&] { message = exchange_->any_unfinished(); });
    if (!message) return;
    wait(*message);
  }
}

void MessageEngine::finish() {
  if (!exchange_) return;
  wait_until_idle();
  const Lock turn(turn_mutex_);
  exchange_->links().await_delivery();
}

bool MessageEngine::cancel(Message& message) {
  bool is_cancelled = false;
  take_turn([&] {
    is_cancelled = exchange_->cancel(message);
    exchange_->progress();
  });
  hand_over();
  return is_cancelled;
}

void MessageEngine::cancel_receives() {
  take_turn([this] {
    exchange_->cancel_receives();
    exchange_->progress();
  });
  hand_over();
}

void MessageEngine::progress_loop() {
  Lock lock(mutex_);
  for (std::size_t seen = visits_, lingerings = 0; !stopping_;) {
    const bool has_work = is_shared_ && waiting_callers_ == 0;
    const std::size_t before = std::exchange(seen, visits_);
    if (const bool is_needed = std::exchange(is_needed_, false);
        has_work && (is_needed || seen == before)) {
      lock.unlock();
      serve(seen);
      lock.lock();
    } else if (seen != before) {
      is_lingering_ = true;
      has_work_.wait_for(lock, kLingerTime);
      is_lingering_ = false;
      wake_budget_.settle(Clock::now());
      // Callers whose waits are all short never look for lost peers.
      if (++lingerings % (kIdleSleep / kLingerTime) != 0) continue;
      lock.unlock();
      take_turn([this] {
        exchange_->progress();
        exchange_->watch_peers();
      });
      lock.lock();
    } else {
      has_work_.wait(lock);
    }
  }
}

/// Takes turns until the exchange is idle, or a caller has come to wait.
void MessageEngine::serve(std::size_t visits) {
  Spinner spinner(context_.load);
  Deadline idle_since = Clock::now();
  for (std::size_t turns = 1; is_shared_ && visits_ == visits; ++turns) {
    const bool is_awake = spinner.pause(/*eager=*/false);
    if (!is_awake) {
      // The longer nothing has moved, the less often the thread looks at its doorbell.
      sleep(nullptr, kIdleSleep,
            std::clamp<Duration>((Clock::now() - idle_since) / 8, exec::kDoorbellCheckInterval,
                                 kLaterSleep));
      if (visits_ != visits) return;
    }
    const auto turn = [&] {
      exchange_->progress();
      if (!is_awake || turns % kTurnsPerCheck == 0) exchange_->watch_peers();
    };
    if (!take_turn(turn)) continue;
    spinner.reset();
    idle_since = Clock::now();
  }
}

std::vector<std::uint64_t> MessageEngine::begin_close() {
  std::vector<std::uint64_t> sends(context_.peer_infos.size());
  if (exchange_) {
    use_as_issuer([&] { sends = exchange_->begin_close(); });
  } else {
    context_.control.local_status().record_closing({}, {});
  }
  return sends;
}

void MessageEngine::await_arrivals(std::uint64_t count) {
  if (count == 0) return;
  std::shared_ptr<Message> last;
  use_as_issuer([&] { last = exchange_->await_arrivals(count); });
  wait(*last);
  watchdog_.throw_if_failed();
}

void MessageEngine::end_close() {
  if (exchange_) use_as_issuer([this] { exchange_->end_close(); });
}

}  // namespace ringway::engine
