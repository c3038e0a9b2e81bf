// The coordinator's connections to its parties, all served by one thread.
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

/// The server waits for new connections whenever it sleeps, and this class deals with them.
class Doorkeeper {
 public:
  virtual ~Doorkeeper() = default;
  virtual void add_events(std::vector<os::PollEvent>& events) const = 0;
  /// It is called after one of the events has occurred, and does not block.
  virtual void serve() = 0;
};

/// Each wait within a call has a deadline. At the deadline it throws a `DetailedError` that names
/// the parties for which it was waiting.
class Server {
 public:
  Server(std::vector<std::string> names, Duration timeout, Duration host_timeout);

  [[nodiscard]] int size() const { return static_cast<int>(names_.size()); }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// Returns an error with the text "<these parties> <what>". The parties never see `detail`.
  [[nodiscard]] DetailedError blame(ErrorCode code, const std::vector<int>& ranks,
                                    std::string_view what, const std::string& detail = {}) const;

  /// Returns the ranks that are not connected, in increasing order.
  [[nodiscard]] std::vector<int> absent() const;
  void add_party(int rank, transport::FramedSocket connection, Duration party_timeout);
  /// Tells each party its rank. From then on the timeout is the shortest that any side has set.
  void start_job();

  /// Waits for every party's next call, and returns false if instead all have left.
  bool await_call();
  /// Waits for the party's next message.
  std::string receive(int rank);
  /// Queues a message without blocking.
  void send(int rank, std::string_view message) { slots_[rank].connection.send(message); }
  /// Waits until all queued messages have been written to the sockets.
  void flush();
  /// Sends `error` to every connected party, waits briefly for them to leave, and disconnects.
  void fail(const Error& error);

  /// Sends and receives what it can without blocking. Throws if a party or the coordinator aborted.
  void poll_connections();
  /// Sleeps until `poll_connections` or the doorkeeper may have work, and no later than `deadline`.
  void sleep(Deadline deadline);
  /// The doorkeeper may be null.
  void set_doorkeeper(Doorkeeper* doorkeeper) { doorkeeper_ = doorkeeper; }
  /// Makes the current or next wait throw. Any thread may call this function.
  void abort();

 private:
  struct ClientSlot {
    transport::FramedSocket connection{os::FileDescriptor()};
    std::deque<std::string> inbox{};
    Duration timeout{};

    [[nodiscard]] bool is_gone() const {
      return !connection.socket() || !connection.broken().empty();
    }
  };

  [[nodiscard]] std::vector<int> ranks_where(
      const std::function<bool(const ClientSlot&)>& test) const;
  /// Waits until `is_awaited` is false for every party. `timeout_text` says what a late party did
  /// not do.
  void await(const std::function<bool(const ClientSlot&)>& is_awaited,
             std::string_view timeout_text);

  std::vector<std::string> names_;
  Duration timeout_;
  Duration host_timeout_;
  Doorkeeper* doorkeeper_ = nullptr;
  std::vector<ClientSlot> slots_;
  Deadline next_heartbeat_{};
  os::WakeupFd wakeup_;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace ringway::federation
