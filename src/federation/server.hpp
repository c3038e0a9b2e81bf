#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/errors.hpp"
#include "federation/protocol.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::federation {

/// The coordinator's connections. Each wait has a deadline, and throws a `DetailedError` on those
/// who keep it waiting.
class Server {
 public:
  Server(std::vector<std::string> names, Duration timeout);

  [[nodiscard]] int size() const { return static_cast<int>(names_.size()); }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// "<these parties> <what>".
  [[nodiscard]] DetailedError blame(ErrorCode code, const std::vector<int>& ranks,
                                    std::string_view what, const std::string& detail = {}) const;

  /// The parties that are not connected.
  [[nodiscard]] std::vector<int> absent() const;
  void seat(int rank, transport::FramedSocket link, Duration its_timeout);
  /// Tells each party its rank. From then on the shortest of all their timeouts holds.
  void begin();

  /// Waits for every party's next call, and returns false if instead all have left.
  bool await_call();
  /// The party's next message.
  std::string take(int rank);
  void send(int rank, std::string_view message) { seats_[rank].link.send(message); }
  /// Waits until all that was sent has left.
  void flush();
  /// Tells every party that is still there, and waits a moment for the news to leave.
  void fail(const Error& error);

  /// Moves what can be moved without waiting.
  void pump();
  /// Sleeps until `pump` has work, or one of the `other` events.
  void sleep(Deadline deadline, std::vector<os::PollEvent> other = {});
  /// Makes the current or next wait throw. Safe from any thread.
  void abort();

 private:
  struct ClientSlot {
    transport::FramedSocket link{os::FileDescriptor()};
    std::deque<std::string> inbox{};
    Duration timeout{};

    [[nodiscard]] bool is_gone() const { return !link.socket() || !link.broken().empty(); }
  };

  [[nodiscard]] std::vector<int> select(const std::function<bool(const ClientSlot&)>& test) const;
  void await(const std::function<bool(const ClientSlot&)>& holds_up, std::string_view omission);

  std::vector<std::string> names_;
  Duration timeout_;
  std::vector<ClientSlot> seats_;
  Deadline next_heartbeat_{};
  os::WakeupFd wakeup_;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace ringway::federation
