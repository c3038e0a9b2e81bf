#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "control/call_log.hpp"
#include "control/connection_manager.hpp"
#include "control/control_message.hpp"

namespace ringway::control {

/// The latest that is known of a peer.
struct PeerState {
  std::optional<Answer> answer{};
  Deadline heard{};  ///< When it last answered.
  std::optional<Disconnect> loss{};
  std::shared_ptr<const std::string> note{};
};

/// A communicator's service thread, apart from the data path. It spreads the first failure, answers
/// "which call are you in?", and makes the data connections. No rank is special. Thread-safe.
class Control : private ConnectionManager::Client {
 public:
  Control(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
          const bootstrap::Settings& settings, std::vector<os::FileDescriptor> listeners,
          const CallLog& log);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control() override;

  [[nodiscard]] bool has_failed() const { return failed_.load(std::memory_order_acquire); }
  /// Only once `has_failed`.
  [[nodiscard]] const Error& failure() const { return *failure_; }  // NOLINT(*-optional-access)
  /// Fails the communicator, unless it has failed already, and returns the failure that stands.
  /// Waits a moment for the news to leave, since the process may end next.
  const Error& fail(const Error& error);

  /// Asks what the peer's call with this number is.
  void ask(int peer, std::uint32_t sequence);
  [[nodiscard]] PeerState state_of(int peer) const;
  /// The first rank that this one, or one that it has spoken to, has lost; and since when it knows.
  [[nodiscard]] std::pair<int, Deadline> first_missed() const;

  /// A rank says this again and again while it waits.
  void note_waiting(int held_up_by);
  void record_stage(std::uint32_t sequence, Stage stage);
  /// What this rank says when asked.
  [[nodiscard]] Answer own_answer(std::uint32_t sequence) const;
  /// Goes to all that are connected now, and with every later question and answer.
  void publish(std::string note);

  [[nodiscard]] std::size_t connections_to(int peer) const {
    return connections_.connections_to(peer);
  }
  [[nodiscard]] std::uint64_t tag(int from, int to) const { return connections_.tag(from, to); }
  /// Sees to it that the first `count` data connections are made.
  void request_connections(int peer, std::size_t count);
  /// Hands one over, once, if it is there within `longest`.
  os::FileDescriptor take_connection(int peer, std::size_t lane, Duration longest);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Peer {
    PeerState news;
    int unanswered = 0;
    std::size_t lanes_wanted = 0;
    bool knows_failure = false;
    bool knows_note = false;
  };

  // All but `serve` need the lock held.
  void serve();
  void hear(int peer, const std::string& text) override;
  void lose(int peer, Disconnect loss) override;
  void tell(int peer, ControlMessage message);
  void record(const Error& error);
  void miss(int rank);
  void wait_until_said(Lock& lock);
  [[nodiscard]] Answer answer_for(std::uint32_t sequence) const;

  int rank_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  const CallLog& log_;
  os::WakeupFd wakeup_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  ConnectionManager connections_;
  std::vector<Peer> peers_;
  std::map<std::uint32_t, Stage> stages_;  // Of the calls that have waited a while for a device.
  std::string note_;
  std::pair<int, Deadline> first_missed_{-1, {}};
  std::pair<int, Deadline> waiting_{-1, {}};
  std::optional<Error> failure_;
  std::atomic<bool> failed_ = false;
  Deadline spoke_at_{};  // When it last said what must arrive.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway::control
