#include "bootstrap/rendezvous.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <numeric>

#include "base/errors.hpp"
#include "bootstrap/join_table.hpp"
#include "bootstrap/json_messages.hpp"
#include "bootstrap/root_address.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::bootstrap {
namespace {

using namespace std::chrono_literals;

/// How long rank 0 stays after a fault, so that ranks a little behind hear of it too.
constexpr Duration kLinger = 1s;
/// Without a secret anyone can pass the gate, and may then keep silent.
constexpr std::size_t kSpareVisitors = 256;

/// Such a connection does not show at which address other hosts can reach its ends.
bool stays_on_this_host(const os::FileDescriptor& connection) {
  const os::Address own = os::Address::local_end(connection);
  return own.is_loopback() || own.shares_prefix(os::Address::remote_end(connection));
}

/// Rank 0's side.
class RootListener {
 public:
  RootListener(transport::Acceptor acceptor, const Settings& settings, int size,
               const PeerInfo& own)
      : settings_(settings),
        size_(size),
        acceptor_(std::move(acceptor)),
        roll_(JoinRequest::of(0, size, settings, own), size) {}

  std::vector<PeerInfo> gather() {
    receive_until(Clock::now() + settings_.long_wait());
    if (!roll_.is_complete() && !roll_.is_spoilt()) {
      warn(fmt::format("start-up has waited {} for {}", format_duration(settings_.long_wait()),
                       name_ranks(roll_.missing(), {})));
    }
    receive_until(deadline_);
    // Closed before anyone is answered, so that the next communicator can meet at this address.
    acceptor_.close();
    if (roll_.is_spoilt()) refuse(roll_.fault());
    if (!roll_.is_complete()) refuse(time_out());

    std::vector<PeerInfo> peer_infos = roll_.peer_infos();
    Json texts;
    for (PeerInfo& peer_info : peer_infos) {
      os::Address& address = peer_info.rails.front().address;
      if (address.is_everywhere()) address = outward_.with_port(address.port());
      texts.push_back(peer_info.serialize());
    }
    answer(encode({{"cards", texts}}));
    return peer_infos;
  }

 private:
  void receive_until(Deadline end) {
    while ((roll_.is_spoilt() || !roll_.is_complete()) && Clock::now() < std::min(end, deadline_)) {
      std::vector<os::PollEvent> events;
      acceptor_.add_events(events);
      for (const transport::FramedSocket& visitor : visitors_) events.push_back(visitor.event());
      os::wait_interruptibly(events, std::min(end, deadline_) - Clock::now());
      for (os::FileDescriptor& socket : acceptor_.accept_authenticated())
        visitors_.emplace_back(std::move(socket));
      visitors_.remove_if([this](transport::FramedSocket& visitor) { return attend(visitor); });
      while (visitors_.size() > kSpareVisitors + size_) visitors_.pop_front();
    }
  }

  /// Returns whether the visitor has been dealt with.
  bool attend(transport::FramedSocket& visitor) {
    const auto text = visitor.receive(kMaxPeerInfoBytes);
    if (!text) return !visitor.broken().empty();
    try {
      JoinRequest claim = JoinRequest::parse(*text);
      if (!has_outward_) outward_ = os::Address::local_end(visitor.socket());
      has_outward_ = has_outward_ || !stays_on_this_host(visitor.socket());
      replace_if_gone(claim.rank);
      guests_.emplace(claim.rank, std::move(visitor));
      roll_.add(std::move(claim));
      if (roll_.is_spoilt()) deadline_ = std::min(deadline_, Clock::now() + kLinger);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is no rank.
    }
    return true;
  }

  /// A rank that was restarted has not joined twice.
  void replace_if_gone(int rank) {
    const auto earlier = guests_.find(rank);
    if (rank == 0 || earlier == guests_.end() || roll_.is_spoilt()) return;
    earlier->second.receive(0);
    if (earlier->second.broken().empty()) return;
    guests_.erase(earlier);
    roll_.drop(rank);
  }

  [[nodiscard]] Error time_out() const {
    const std::size_t strangers = acceptor_.rejected();
    return {ErrorCode::timeout,
            fmt::format("start-up timed out after {}: {} did not join{}",
                        format_duration(settings_.timeout), name_ranks(roll_.missing(), {}),
                        strangers == 0
                            ? ""
                            : "; callers with another secret, or of another run, were turned away"),
            roll_.missing()};
  }

  [[noreturn]] void refuse(const Error& error) {
    answer(encode_failure(error));
    throw error;
  }

  /// A guest that has died meanwhile is found out by the first call that needs it.
  void answer(const std::string& reply) {
    const Deadline deadline = Clock::now() + settings_.timeout;
    for (; !guests_.empty(); guests_.erase(guests_.begin())) {
      transport::FramedSocket& guest = guests_.begin()->second;
      guest.send(reply);
      while (!guest.flush() && Clock::now() < deadline) {
        std::array events{guest.event()};
        os::wait_interruptibly(events, deadline - Clock::now());
      }
    }
  }

  const Settings& settings_;
  int size_;
  transport::Acceptor acceptor_;
  JoinTable roll_;
  Deadline deadline_ = Clock::now() + settings_.timeout;
  std::list<transport::FramedSocket> visitors_;
  std::multimap<int, transport::FramedSocket> guests_;  // By rank.
  os::Address outward_ = os::Address::loopback();       // This host, as the guests reach it.
  bool has_outward_ = false;                            // Whether one from another host has.
};

std::vector<PeerInfo> read_reply(const std::string& text, int size) {
  const Json reply = Json::parse(text);
  if (reply.contains("failure")) throw decode_failure(reply);
  std::vector<PeerInfo> peer_infos;
  peer_infos.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    peer_infos.push_back(PeerInfo::parse(reply.at("cards").at(rank).get<std::string>()));
  }
  return peer_infos;
}

std::vector<PeerInfo> visit(os::FileDescriptor socket, const Membership& membership,
                            const Settings& settings, const PeerInfo& own) {
  const std::string address = os::Address::remote_end(socket).text();
  const auto lost = [&](ErrorCode code, std::string_view why) {
    return Error(
        code, fmt::format("start-up failed: no answer from rank 0 at {}: {}", address, why), {0});
  };
  os::keep_alive(socket, settings.host_timeout);
  transport::FramedSocket connection(std::move(socket));
  connection.send(JoinRequest::of(membership.rank, membership.size, settings, own).serialize());
  // Later than rank 0's own deadline, because only rank 0 knows who is missing.
  const Deadline deadline = Clock::now() + settings.timeout + kLinger;
  while (Clock::now() < deadline) {
    connection.flush();
    try {
      const auto text = connection.receive(kMaxPeerInfoBytes * membership.size);
      if (text) return read_reply(*text, membership.size);
    } catch (const Json::exception&) {
      throw lost(ErrorCode::mismatch, "its reply is garbled");
    }
    if (!connection.broken().empty()) throw lost(ErrorCode::peer_lost, connection.broken());
    std::array events{connection.event()};
    os::wait_interruptibly(events, deadline - Clock::now());
  }
  throw lost(ErrorCode::timeout, "timed out after " + format_duration(settings.timeout));
}

JoinResult meet_on(std::vector<os::Rail> rails, const Membership& membership,
                   const Settings& settings) {
  const auto open = [&](const os::Address& route) {
    if (rails.empty()) rails.push_back({route});
    return JoinResult{membership.rank, Endpoint(rails, settings)};
  };
  if (membership.size == 1) {
    JoinResult joined = open(os::Address::loopback());
    joined.peer_infos = {joined.endpoint.peer_info};
    return joined;
  }
  // Ranks on rank 0's host learn their address from the first guest of another host.
  const os::Address beside_first = fixed_address(membership).value_or(os::Address::everywhere());
  if (membership.rank == 0) {
    transport::Acceptor acceptor = listen_as_root(membership, settings);
    JoinResult joined = open(beside_first);
    joined.peer_infos =
        RootListener(std::move(acceptor), settings, membership.size, joined.endpoint.peer_info)
            .gather();
    return joined;
  }
  os::FileDescriptor connection = connect_to_root(membership, settings);
  JoinResult joined =
      open(stays_on_this_host(connection) ? beside_first : os::Address::local_end(connection));
  joined.peer_infos = visit(std::move(connection), membership, settings, joined.endpoint.peer_info);
  return joined;
}

}  // namespace

JoinResult join_job(const Membership& membership, const Settings& settings) {
  std::vector<os::Rail> rails;
  if (!settings.interfaces.empty())
    rails = os::select_rails(settings.interfaces, os::list_interfaces());
  JoinResult joined = meet_on(rails, membership, settings);
  joined.former_ranks.resize(membership.size);
  std::iota(joined.former_ranks.begin(), joined.former_ranks.end(), 0);

  const auto is_elsewhere = [&](const PeerInfo& peer_info) {
    return peer_info.host != settings.host;
  };
  if (membership.rank == 0 && settings.secret.empty() &&
      std::ranges::any_of(joined.peer_infos, is_elsewhere)) {
    warn(
        "this job spans several hosts and has no RINGWAY_SECRET, so any process that reached it "
        "during start-up could have joined");
  }
  return joined;
}

}  // namespace ringway::bootstrap
