// The protocol of sends and receives. It runs on the circuit of messages, apart from the
// collectives.
//
// A send travels in one of two ways:
//
//   eager    Its data goes out at once, as an ordinary program. If the receiver finds no receive
//            for it, but needs what lies behind it on the link, the receiver *stores* it.
//   offered  Only its signature goes out, as an *offer*. Once a receive has taken the offer, the
//            receiver says that it *wants* the data, and the data follows.
//
// A receiver reads a link only while it expects something from that peer. So a message whose
// receive comes a little late waits in the link, and is not copied again.
//
// Each sender has a *share* of the receiver's memory. An eager send *costs* its length and a fixed
// amount, until it has found its receive. A send that costs more than a quarter of the share is
// offered. The receiver sends a `Receipt` whenever it has taken another quarter from the link, or
// freed one. A sender whose share is used up therefore knows whether a receipt is still to come.
// If so, it waits for that. If not, the receiver really stores more than half the share, and the
// sender offers. So no send ever waits for the receive of another.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/backoff.hpp"
#include "engine/mailbox.hpp"
#include "engine/program_cache.hpp"
#include "exec/executor.hpp"
#include "exec/message_links.hpp"

namespace ringway::engine {

/// No function sleeps, and one thread at a time may use it. After any exception the caller must
/// fail the communicator and call `fail_all`.
class Exchange {
 public:
  /// These belong to the engine, and outlive the exchange.
  struct Context {
    const bootstrap::Settings& settings;
    std::span<const bootstrap::PeerInfo> peer_infos;
    const exec::Layout& layout;
    const exec::Load& load;
    const os::FileDescriptor& file;  ///< The neighbours share it, for the links of this circuit.
    transport::SharedHeap& heap;
    control::Control& control;
    exec::Tracer* tracer;
  };

  /// A thread's record of its wait for one message.
  struct Wait {
    const Message& message;
    bool has_timeout;
    std::optional<control::Stall> stall{};
    std::uint64_t moves = 0;
  };

  /// These are the arguments for `Links::sleep_on`.
  struct Sleep {
    std::vector<os::PollEvent> events;
    Duration longest;
  };

  Exchange(const Context& context, control::Watchdog& watchdog);

  exec::Links& links() { return links_.data(); }
  [[nodiscard]] bool has_work() const {
    return !unfinished_.empty() || !active_.empty() || listens_to_all_;
  }
  /// Returns true if there is more to do than to wait for the messages of posted receives, and for
  /// neighbours that read from the callers' buffers.
  [[nodiscard]] bool is_busy() const { return is_busy_; }
  /// Returns one of the unfinished messages, or null.
  [[nodiscard]] std::shared_ptr<Message> any_unfinished() const {
    return unfinished_.empty() ? nullptr : unfinished_.front();
  }

  /// Begins a send or a receive, and returns null if it has finished at once. That never happens
  /// to a receive from any rank. Unless the caller will wait anyway, this takes little time.
  std::shared_ptr<Message> begin(const Transfer& transfer);
  /// Begins these messages, in order.
  void enqueue(Message::List messages);
  /// Does all that can be done now.
  void progress();
  /// Does the same for a caller that waits for `message`, and may first spin for a moment.
  void progress_towards(const Message& message);
  /// The sleep is at most `if_mixed` long if both neighbours and the network may end it.
  Sleep prepare_to_sleep(Duration longest, Duration if_mixed);

  // The rest deals with messages that find no partner (exchange_faults.cpp).

  /// Ends a receive that has no message yet, and returns whether it was one.
  bool cancel(Message& message);
  void cancel_receives();
  /// Looks for peers that are lost or closed. Call it several times a second, after `progress`.
  void watch_peers();
  /// Does that, and throws if the awaited message cannot finish, or has not moved for too long.
  void check(Wait& wait);
  void fail_all(const Error& failure);

  /// Tells the peers that this rank makes no more calls. Returns how many sends each rank has had.
  std::vector<std::uint64_t> begin_close();
  /// The result finishes once this many messages have arrived in all, and none is under way.
  std::shared_ptr<Message> await_arrivals(std::uint64_t count);
  /// Throws if a message has not been received. Otherwise it fails the receives that are left.
  void end_close();

 private:
  /// This says how much a caller does for a run before it leaves the run to later turns.
  enum class Effort : std::uint8_t { none, one_step, all_that_is_ready, waits };

  /// A send or a receive whose program is running.
  struct Flow {
    exec::Run run;
    std::shared_ptr<const ProgramCache::Entry> keeps_program_alive;
    Message* message = nullptr;
    std::shared_ptr<Arrival> arrival{};  ///< This replaces `message` if the data is being stored.
  };

  /// A peer is *active* while there is anything to do for it.
  struct Peer {
    int rank = 0;
    bool is_active = false;
    /// Messages that are shorter than this may go to and from the peer without a program.
    std::size_t small_below = 0;
    transport::ShmPeers as_receiver;
    transport::ShmPeers as_sender;

    std::list<Message*> queued;                 ///< These sends have not gone out.
    std::map<std::uint64_t, Message*> offered;  ///< The key is the offer's number.
    std::optional<Flow> outgoing;
    std::uint64_t sends = 0;
    std::uint32_t sequence = 0;  ///< This many sends have gone out.
    std::uint64_t offers_made = 0;
    std::uint64_t spent = 0;  ///< This is the cost of all eager sends.
    transport::Receipt heard;
    bool is_short_of_share = false;  ///< The next send waits for a receipt.

    std::size_t posted = 0;  ///< This many receives in the mailbox name the peer.
    std::size_t stored = 0;  ///< This many of its messages are in the mailbox.
    /// These receives have their message, and finish in this order.
    std::list<Message*> matched;
    /// These have taken an offer, whose number they hold. The first is being asked for.
    std::list<std::pair<std::uint64_t, Message*>> wanted;
    std::optional<Flow> incoming;
    std::uint64_t arrivals = 0;
    std::uint64_t offers_seen = 0;
    transport::Receipt receipt;
    transport::Receipt reported;
    bool owes_receipt = false;

    std::uint64_t moves = 0;  ///< It grows whenever a caller's message moves.
    std::optional<control::Stall> stall;
    bool has_left = false;
    bool is_exhausted = false;  ///< All the messages that it will ever send have arrived.

    [[nodiscard]] bool has_sends() const { return outgoing || !queued.empty() || !offered.empty(); }
  };

  Peer& peer_of(int rank);
  void add_peer(int rank);
  void activate(Peer& peer);
  [[nodiscard]] bool listens_to_all() const { return posted_for_any_ > 0 || listens_to_all_; }
  [[nodiscard]] bool listens_to(const Peer& peer) const {
    return peer.posted > 0 || !peer.wanted.empty() || listens_to_all();
  }
  std::shared_ptr<Message> add(const Transfer& transfer);
  void submit(Message& message);
  void finish(Message& message);
  void note_move(Peer& peer);
  void serve(Peer& peer);
  bool is_busy(const Peer& peer);

  const std::shared_ptr<const ProgramCache::Entry>& program_for(Collective collective, int rank,
                                                                const call::Signature& signature);
  bool advance_alone(exec::Run& run, Effort effort);
  const call::Signature* await_next(int rank);
  bool advance(Peer& peer, Flow& flow);
  void open_flow(std::optional<Flow>& flow, Collective collective, int rank,
                 const call::Signature& signature, std::byte* data, Message* message);

  [[nodiscard]] Effort effort_for(const Transfer& send, const exec::Program& program) const;
  bool try_send_small(const Transfer& transfer);
  std::shared_ptr<Message> begin_send(const Transfer& transfer);
  [[nodiscard]] bool is_long(std::size_t cost) const { return cost > share_ / 4; }
  bool can_afford(Peer& peer, std::size_t cost);
  void send_to_self(Message& send);
  bool begin_next_send(Peer& peer);
  void advance_sends(Peer& peer);

  [[nodiscard]] bool is_next(const Peer& peer) const;
  void count_bypass(Peer& peer, const Transfer& transfer);
  bool try_receive_small(const Transfer& transfer);
  std::shared_ptr<Message> begin_receive(const Transfer& transfer);
  void check_match(const Transfer& receive, int source, const call::Signature& sent);
  void post(Message& receive);
  void unpost(const Message& receive);
  Message* take_receive(Peer& peer, const call::Signature& sent);
  void match(Peer& peer, Message& receive, const call::Signature& sent);
  std::shared_ptr<Arrival> store(Peer& peer, const call::Signature& sent, std::uint64_t offer);
  void deliver(Peer& peer, Message& receive, const std::byte* data);
  void complete(Peer& peer, Message& receive);
  void want(Peer& peer, std::uint64_t offer, Message& receive);
  void account(Peer& peer, std::size_t taken, std::size_t freed);
  void report(Peer& peer);
  bool take_next(Peer& peer);
  void advance_receives(Peer& peer);

  [[nodiscard]] std::string name(const Message& message) const;
  [[nodiscard]] std::string remark_on(int source) const;
  [[nodiscard]] std::vector<int> ranks_that_left() const;
  void watch(Peer& peer, bool may_query);
  void watch_any_source();
  void doom_receives(int peer, const std::function<Error(const std::string&)>& explain);

  int rank_;
  std::size_t share_;
  const exec::Load& load_;
  const exec::RankContext& context_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  control::Control& control_;
  control::Watchdog& watchdog_;
  exec::MessageLinks links_;
  exec::Executor executor_;
  ProgramCache programs_;

  Message::List unfinished_;
  Mailbox mailbox_;
  std::vector<std::unique_ptr<Peer>> peers_;  // A peer's entry is made when it is first needed.
  std::vector<Peer*> active_;
  std::size_t posted_for_any_ = 0;
  std::size_t next_sender_ = 0;  // The senders take turns to be looked at first.
  std::uint64_t moves_ = 0;      // This is the sum over all peers.
  bool is_busy_ = false;

  Deadline next_watch_{};
  std::size_t watches_ = 0;
  bool is_closing_ = false;
  bool listens_to_all_ = false;
  std::uint64_t arrivals_ = 0;
  std::uint64_t awaited_arrivals_ = 0;
  Message* last_arrival_ = nullptr;  // This is the result of `await_arrivals`, until it finishes.
};

}  // namespace ringway::engine
