#include "runtime/rendezvous.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <numeric>

#include "base/errors.hpp"
#include "runtime/meeting_point.hpp"
#include "runtime/messages.hpp"
#include "runtime/roll_call.hpp"
#include "transport/framed_socket.hpp"

namespace ringway {
namespace {

using namespace std::chrono_literals;

/// How long rank 0 stays after a fault, so that ranks a little behind hear of it too.
constexpr Duration kLinger = 1s;
/// Without a secret anyone can pass the gate, and may then keep silent.
constexpr std::size_t kSpareVisitors = 256;

/// Such a connection does not show at which address other hosts can reach its ends.
bool stays_on_this_host(const FileDescriptor& connection) {
  const Address own = Address::local_end(connection);
  return own.is_loopback() || own.shares_prefix(Address::remote_end(connection));
}

/// Rank 0's side.
class Reception {
 public:
  Reception(Gate gate, const Settings& settings, int size, const Card& own)
      : settings_(settings),
        size_(size),
        gate_(std::move(gate)),
        roll_(Claim::of(0, size, settings, own), size) {}

  std::vector<Card> gather() {
    receive_until(Clock::now() + settings_.long_wait());
    if (!roll_.is_complete() && !roll_.is_spoilt()) {
      warn(fmt::format("start-up has waited {} for {}", format_duration(settings_.long_wait()),
                       name_ranks(roll_.missing(), {})));
    }
    receive_until(deadline_);
    // Closed before anyone is answered, so that the next communicator can meet at this address.
    gate_.close();
    if (roll_.is_spoilt()) refuse(roll_.fault());
    if (!roll_.is_complete()) refuse(time_out());

    std::vector<Card> cards = roll_.cards();
    Json texts;
    for (Card& card : cards) {
      Address& address = card.rails.front().address;
      if (address.is_everywhere()) address = outward_.with_port(address.port());
      texts.push_back(card.serialize());
    }
    answer(encode({{"cards", texts}}));
    return cards;
  }

 private:
  void receive_until(Deadline end) {
    while ((roll_.is_spoilt() || !roll_.is_complete()) && Clock::now() < std::min(end, deadline_)) {
      std::vector<pollfd> events;
      gate_.add_events(events);
      for (const FramedSocket& visitor : visitors_) events.push_back(visitor.event());
      wait_interruptibly(events, std::min(end, deadline_) - Clock::now());
      for (FileDescriptor& socket : gate_.admit()) visitors_.emplace_back(std::move(socket));
      visitors_.remove_if([this](FramedSocket& visitor) { return attend(visitor); });
      while (visitors_.size() > kSpareVisitors + size_) visitors_.pop_front();
    }
  }

  /// Returns whether the visitor has been dealt with.
  bool attend(FramedSocket& visitor) {
    const auto text = visitor.receive(kLongestCard);
    if (!text) return !visitor.broken().empty();
    try {
      Claim claim = Claim::parse(*text);
      if (!has_outward_) outward_ = Address::local_end(visitor.socket());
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
    const std::size_t strangers = gate_.turned_away();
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
      FramedSocket& guest = guests_.begin()->second;
      guest.send(reply);
      while (!guest.flush() && Clock::now() < deadline) {
        std::array events{guest.event()};
        wait_interruptibly(events, deadline - Clock::now());
      }
    }
  }

  const Settings& settings_;
  int size_;
  Gate gate_;
  RollCall roll_;
  Deadline deadline_ = Clock::now() + settings_.timeout;
  std::list<FramedSocket> visitors_;
  std::multimap<int, FramedSocket> guests_;  // By rank.
  Address outward_ = Address::loopback();    // This host, as the guests reach it.
  bool has_outward_ = false;                 // Whether one from another host has.
};

std::vector<Card> read_reply(const std::string& text, int size) {
  const Json reply = Json::parse(text);
  if (reply.contains("failure")) throw decode_failure(reply);
  std::vector<Card> cards;
  cards.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    cards.push_back(Card::parse(reply.at("cards").at(rank).get<std::string>()));
  }
  return cards;
}

std::vector<Card> visit(FileDescriptor socket, const Membership& membership,
                        const Settings& settings, const Card& own) {
  const std::string address = Address::remote_end(socket).text();
  const auto lost = [&](ErrorCode code, std::string_view why) {
    return Error(
        code, fmt::format("start-up failed: no answer from rank 0 at {}: {}", address, why), {0});
  };
  keep_alive(socket, settings.host_timeout);
  FramedSocket connection(std::move(socket));
  connection.send(Claim::of(membership.rank, membership.size, settings, own).serialize());
  // Later than rank 0's own deadline, because only rank 0 knows who is missing.
  const Deadline deadline = Clock::now() + settings.timeout + kLinger;
  while (Clock::now() < deadline) {
    connection.flush();
    try {
      const auto text = connection.receive(kLongestCard * membership.size);
      if (text) return read_reply(*text, membership.size);
    } catch (const Json::exception&) {
      throw lost(ErrorCode::mismatch, "its reply is garbled");
    }
    if (!connection.broken().empty()) throw lost(ErrorCode::peer_lost, connection.broken());
    std::array events{connection.event()};
    wait_interruptibly(events, deadline - Clock::now());
  }
  throw lost(ErrorCode::timeout, "timed out after " + format_duration(settings.timeout));
}

Meeting meet_on(std::vector<Rail> rails, const Membership& membership, const Settings& settings) {
  const auto open = [&](const Address& route) {
    if (rails.empty()) rails.push_back({route});
    return Meeting{membership.rank, Endpoint(rails, settings)};
  };
  if (membership.size == 1) {
    Meeting meeting = open(Address::loopback());
    meeting.cards = {meeting.endpoint.card};
    return meeting;
  }
  // Ranks on rank 0's host learn their address from the first guest of another host.
  const Address beside_first = fixed_address(membership).value_or(Address::everywhere());
  if (membership.rank == 0) {
    Gate gate = open_meeting_point(membership, settings);
    Meeting meeting = open(beside_first);
    meeting.cards =
        Reception(std::move(gate), settings, membership.size, meeting.endpoint.card).gather();
    return meeting;
  }
  FileDescriptor connection = reach_meeting_point(membership, settings);
  Meeting meeting =
      open(stays_on_this_host(connection) ? beside_first : Address::local_end(connection));
  meeting.cards = visit(std::move(connection), membership, settings, meeting.endpoint.card);
  return meeting;
}

}  // namespace

Meeting meet(const Membership& membership, const Settings& settings) {
  std::vector<Rail> rails;
  if (!settings.interfaces.empty()) rails = select_rails(settings.interfaces, list_interfaces());
  Meeting meeting = meet_on(rails, membership, settings);
  meeting.former_ranks.resize(membership.size);
  std::iota(meeting.former_ranks.begin(), meeting.former_ranks.end(), 0);

  const auto is_elsewhere = [&](const Card& card) { return card.host != settings.host; };
  if (membership.rank == 0 && settings.secret.empty() &&
      std::ranges::any_of(meeting.cards, is_elsewhere)) {
    warn(
        "this job spans several hosts and has no RINGWAY_SECRET, so any process that reached it "
        "during start-up could have joined");
  }
  return meeting;
}

}  // namespace ringway
