#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <ringway/error.hpp>

#include "runtime/call_log.hpp"
#include "runtime/card.hpp"
#include "transport/framed_socket.hpp"

namespace ringway {

/// How far a device is with its work for a call.
enum class Stage : std::uint8_t {
  done,    ///< Or there is none.
  queued,  ///< Behind earlier work.
  running,
};

/// A communicator's service thread and its connections, apart from the data path. It spreads the
/// first failure, answers "which call are you in?", and makes the TCP data connections. All
/// connections open on demand between the two ranks concerned, so no rank is special. Thread-safe.
class Control {
 public:
  Control(int rank, std::span<const Card> cards, FileDescriptor listener, const CallLog& log);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  [[nodiscard]] bool has_failed() const { return failed_.load(std::memory_order_acquire); }
  /// Only once `has_failed`.
  [[nodiscard]] const Error& failure() const { return *failure_; }  // NOLINT(*-optional-access)
  /// Fails the communicator, unless it has failed already, and returns the failure that stands.
  /// Waits a moment for the news to leave, since the process may end next.
  const Error& fail(const Error& error);

  struct Answer {
    std::uint32_t sequence = 0;
    bool entered = false;
    std::optional<Signature> signature;  ///< Missing if the call is long past.
    bool waits = false;  ///< Whether it is itself waiting for a peer, in whichever call.
    Stage stage = Stage::done;
  };
  struct News {
    std::optional<Answer> answer;  ///< The latest.
    std::string gone;              ///< Why the peer cannot be reached; empty if it can.
  };
  /// Asks what the peer's call with this number is.
  void ask(int peer, std::uint32_t sequence);
  [[nodiscard]] News news_of(int peer) const;
  /// A rank says this again and again while it waits for a peer.
  void note_waiting() { waited_at_ = Clock::now(); }
  void note_stage(std::uint32_t sequence, Stage stage);
  /// What this rank says when asked.
  [[nodiscard]] Answer own_answer(std::uint32_t sequence) const;

  /// Sees to it that a data connection is made, and hands it over, once, if it is there within
  /// `longest`.
  FileDescriptor data_connection(int peer, Duration longest);

 private:
  struct Connection {
    FramedSocket socket;
    int peer = -1;  // Until its greeting has come.
    bool for_data = false;
  };

  struct Peer {
    News news;
    Connection* control = nullptr;
    bool data_wanted = false;
    FileDescriptor data;
  };

  // All but `serve` need the lock held.
  void serve();
  bool attend(Connection& connection);
  void greet(Connection& connection, const std::string& text);
  void obey(Connection& connection, const std::string& text);
  Connection& open(int peer, bool for_data);
  void tell(int peer, const std::string& text);
  void want_data(int peer);
  void record(const Error& error);
  [[nodiscard]] Answer answer_for(std::uint32_t sequence) const;

  int rank_;
  std::span<const Card> cards_;
  const CallLog& log_;
  FileDescriptor listener_;
  Alarm alarm_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Connection> connections_;
  std::vector<Peer> peers_;
  std::map<std::uint32_t, Stage> stages_;  // Of the calls that have waited a while for a device.
  std::optional<Error> failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<Deadline> waited_at_{};
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway
