// The control plane of a communicator: how ranks learn of failures and of each other's progress.
//
// Thread. Each rank has one service thread, which sleeps on the control connections and never
// touches the data path. It therefore answers while the rank's own threads compute, or are stuck in
// a call. A call that need not wait only appends to the `CallLog` and reads `has_failed`.
//
// Connections. After the bootstrap every rank knows where all others listen, and two ranks connect
// directly when one first has something to say to the other. The only connections made in advance
// form a ring, so that a rank's death is noticed even if no call waits for that rank.
//
// Messages. A `ControlMessage` has optional parts, and each part is the job of one class:
//
// - `FailureBroadcast` forwards the communicator's first failure.
// - `LocalStatus` answers the query "which call are you in?". `PeerTable` keeps the peers' answers.
// - `BallotPublisher` sends the ballots of a shrink. `PeerTable` keeps the peers' ballots.
// - `ConnectionManager` serves a request for data connections.
//
// `Control` runs the thread, holds the lock over those classes, and routes the parts. It decides
// nothing. The `Watchdog` and `agree_on_survivors` decide, on the thread that waits.
//
// Rank 0. No message passes through a central rank, and each rank keeps its own listener. So the
// loss of rank 0 is like any other: the survivors still spread the failure, name the rank at fault,
// make new connections and shrink the communicator.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "control/ballot_publisher.hpp"
#include "control/connection_manager.hpp"
#include "control/control_message.hpp"
#include "control/failure_broadcast.hpp"
#include "control/local_status.hpp"
#include "control/peer_directory.hpp"
#include "control/peer_table.hpp"
#include "transport/ucx/ucx.hpp"

namespace ringway::control {

/// All functions are thread-safe.
class Control : private ConnectionManager::Handler {
 public:
  /// `peer_infos`, `settings` and `log` must outlive this object. A job of one rank gets no thread.
  Control(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
          const bootstrap::Settings& settings, bootstrap::Listeners listeners, const CallLog& log);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control() override;

  /// This takes no lock.
  [[nodiscard]] bool has_failed() const { return failure_.has_failed(); }
  /// Returns the communicator's first failure. `has_failed()` must be true.
  [[nodiscard]] const Error& failure() const { return failure_.error(); }
  /// Fails the communicator on all ranks, unless it has already failed, and returns its first
  /// failure. The process may exit next, so this waits briefly for the messages to be sent.
  const Error& fail(const Error& error);

  [[nodiscard]] LocalStatus& local_status() { return local_status_; }
  /// Asks `peer` about its call number `sequence`, and does not wait. `state_of` shows the answer.
  /// Collectives and messages may wait at the same time, so each circuit keeps its own answers.
  void query(int peer, std::uint32_t sequence, Circuit circuit = Circuit::collectives);
  [[nodiscard]] PeerState state_of(int peer, Circuit circuit = Circuit::collectives) const;
  [[nodiscard]] LostRank first_lost() const;

  /// Sends a serialized `BallotState` to the connected peers now. Any other peer gets it with the
  /// next message to that peer.
  void publish_ballot(std::string ballot);

  /// See `PeerDirectory` for these three.
  [[nodiscard]] std::size_t connections_to(int peer) const {
    return directory_.data_connections_to(peer);
  }
  [[nodiscard]] std::uint64_t tag(int from, int to) const { return directory_.tag(from, to); }
  /// Has the first `count` data connections to `peer` made, and does not wait for them.
  void request_connections(int peer, Circuit circuit, std::size_t count);
  /// Waits for one requested connection and hands it over. The result is empty after `longest`, or
  /// as soon as the communicator has failed.
  os::FileDescriptor take_connection(int peer, Circuit circuit, std::size_t index,
                                     Duration longest);
  /// Returns true if some peer has connected, but has not yet said which rank it is.
  [[nodiscard]] bool awaits_greeting() const;

  /// A receiver cannot know who will send to it. So a peer becomes a *visitor* whenever one of its
  /// connections for messages or receipts is ready, or its UCX address for them has arrived.
  [[nodiscard]] bool has_visitors() const { return has_visitors_.load(std::memory_order_acquire); }
  std::set<int> take_visitors();
  /// `listener` is called for each visitor and for the failure. It must take no lock.
  void set_listener(std::function<void()> listener);

  /// Messages have a UCX worker of their own, because two threads cannot sleep on one worker. It is
  /// made when this rank or a peer first needs it, and the two ranks then exchange its address.
  void request_ucx_address(int peer);
  /// Links to a visitor over that worker. The arguments are those of `UcxWorker::link_to`.
  std::unique_ptr<transport::NetworkLink> link_over_ucx(int peer, Circuit circuit,
                                                        std::size_t message_bytes,
                                                        std::size_t& progress);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void serve();

  // The caller of these functions holds the lock.
  void on_message(int peer, const std::string& text) override;
  void on_disconnect(int peer, Disconnect disconnect) override;
  void on_data_connection(int peer, Circuit circuit) override;
  void add_visitor(int peer);
  void send_ucx_address(int peer);
  void send(int peer, ControlMessage message);
  void broadcast_failure(const Error& error);
  void await_flush(Lock& lock);

  PeerDirectory directory_;
  const bootstrap::Settings& settings_;
  LocalStatus local_status_;
  os::WakeupFd wakeup_;  // This tells the service thread that it has new sockets or output.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  ConnectionManager connections_;
  PeerTable peers_;
  PeerTable answers_about_messages_;
  FailureBroadcast failure_;
  BallotPublisher ballot_;
  std::vector<std::array<std::uint8_t, kCircuits>>
      connections_requested_;  // The index is the peer.
  std::set<int> visitors_;
  std::atomic<bool> has_visitors_ = false;
  std::function<void()> listener_;
  std::unique_ptr<transport::UcxWorker> ucx_;
  /// These peers have been sent the address of `ucx_`. The value is theirs, once it has arrived.
  std::map<int, std::string> ucx_addresses_;
  Deadline flush_deadline_{};  // Until then, `await_flush` waits for unsent messages.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringway::control
