#include "bootstrap/root_listener.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>

#include "base/errors.hpp"
#include "bootstrap/join_table.hpp"
#include "bootstrap/json_messages.hpp"
#include "bootstrap/root_address.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::bootstrap {
namespace {

/// After a conflict, rank 0 keeps listening this long, so that late ranks get the error too.
constexpr Duration kLingerAfterConflict = std::chrono::seconds{1};
/// Without a secret any client passes the handshake, and may then send nothing. The listener keeps
/// this many silent connections, in addition to one for each rank.
constexpr std::size_t kMaxSilentClients = 256;

class RootListener {
 public:
  RootListener(transport::Acceptor acceptor, int size, const Settings& settings,
               const PeerInfo& own)
      : settings_(settings),
        size_(size),
        acceptor_(std::move(acceptor)),
        table_(JoinRequest::of(0, size, settings, own), size) {}

  std::vector<PeerInfo> serve() {
    receive_until(Clock::now() + settings_.warning_delay());
    if (!table_.is_complete() && !table_.has_conflict()) {
      warn(fmt::format("start-up has waited {} for {}", format_duration(settings_.warning_delay()),
                       name_ranks(table_.missing(), {})));
    }
    receive_until(deadline_);
    // The port is freed before any rank gets its reply, so that the next communicator can use it.
    acceptor_.close();
    if (table_.has_conflict()) fail(table_.conflict());
    if (!table_.is_complete()) fail(timeout_error());

    std::vector<PeerInfo> peer_infos = table_.peer_infos();
    Json serialized;
    for (PeerInfo& peer_info : peer_infos) {
      os::Address& address = peer_info.rails.front().address;
      if (address.is_wildcard()) address = host_address_.with_port(address.port());
      serialized.push_back(peer_info.serialize());
    }
    reply_to_all(encode({{kPeerInfosKey, serialized}}));
    return peer_infos;
  }

 private:
  void receive_until(Deadline end) {
    while ((table_.has_conflict() || !table_.is_complete()) &&
           Clock::now() < std::min(end, deadline_)) {
      std::vector<os::PollEvent> events;
      acceptor_.add_events(events);
      for (const transport::FramedSocket& client : unidentified_) events.push_back(client.event());
      os::wait_interruptibly(events, std::min(end, deadline_) - Clock::now());
      for (os::FileDescriptor& socket : acceptor_.accept_authenticated()) {
        unidentified_.emplace_back(std::move(socket));
      }
      unidentified_.remove_if(
          [this](transport::FramedSocket& client) { return read_request(client); });
      while (unidentified_.size() > kMaxSilentClients + size_) unidentified_.pop_front();
    }
  }

  /// Returns false if the client's request has not arrived yet, but still may.
  bool read_request(transport::FramedSocket& client) {
    const auto text = client.receive(kMaxPeerInfoBytes);
    if (!text) return !client.broken().empty();
    try {
      JoinRequest request = JoinRequest::parse(*text);
      if (!has_remote_rank_) host_address_ = os::Address::local_end(client.socket());
      has_remote_rank_ = has_remote_rank_ || !is_intra_host(client.socket());
      forget_if_disconnected(request.rank);
      joined_.emplace(request.rank, std::move(client));
      table_.add(std::move(request));
      if (table_.has_conflict()) {
        deadline_ = std::min(deadline_, Clock::now() + kLingerAfterConflict);
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client is not a rank.
    }
    return true;
  }

  /// A rank that was restarted replaces its earlier process, and does not count as joining twice.
  void forget_if_disconnected(int rank) {
    const auto earlier = joined_.find(rank);
    if (rank == 0 || earlier == joined_.end() || table_.has_conflict()) return;
    earlier->second.receive(0);  // Only a read shows whether the connection has been closed.
    if (earlier->second.broken().empty()) return;
    joined_.erase(earlier);
    table_.remove(rank);
  }

  [[nodiscard]] Error timeout_error() const {
    const char* const hint =
        acceptor_.rejected() == 0
            ? ""
            : "; rank 0 rejected connections that had a different secret or came from another job";
    return {ErrorCode::timeout,
            fmt::format("start-up timed out after {}: {} did not join{}",
                        format_duration(settings_.timeout), name_ranks(table_.missing(), {}), hint),
            table_.missing()};
  }

  [[noreturn]] void fail(const Error& error) {
    reply_to_all(encode_failure(error));
    throw error;
  }

  /// A rank that has died meanwhile is ignored here. The first call that needs it reports the loss.
  void reply_to_all(const std::string& reply) {
    const Deadline deadline = Clock::now() + settings_.timeout;
    for (; !joined_.empty(); joined_.erase(joined_.begin())) {
      transport::FramedSocket& client = joined_.begin()->second;
      client.send(reply);
      while (!client.flush() && Clock::now() < deadline) {
        std::array events{client.event()};
        os::wait_interruptibly(events, deadline - Clock::now());
      }
    }
  }

  const Settings& settings_;
  int size_;
  transport::Acceptor acceptor_;
  JoinTable table_;
  Deadline deadline_ = Clock::now() + settings_.timeout;
  std::list<transport::FramedSocket> unidentified_;     // These clients have sent no request yet.
  std::multimap<int, transport::FramedSocket> joined_;  // The key is the rank.
  /// Ranks reached this host at this address. The first rank from another host fixes it.
  os::Address host_address_ = os::Address::loopback();
  bool has_remote_rank_ = false;
};

}  // namespace

std::vector<PeerInfo> serve_as_root(transport::Acceptor acceptor, int size,
                                    const Settings& settings, const PeerInfo& own) {
  return RootListener(std::move(acceptor), size, settings, own).serve();
}

}  // namespace ringway::bootstrap
