#include "runtime/rendezvous.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <optional>
#include <thread>

#include "base/errors.hpp"
#include "runtime/messages.hpp"
#include "transport/framed_socket.hpp"

namespace ringway {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLongestRequest = 64 * kKiB;
/// How long rank 0 stays after a fault, so that ranks a little behind hear of it too.
constexpr Duration kLinger = 1s;

/// Rank 0's side.
class Reception {
 public:
  Reception(const Membership& membership, const Settings& settings, const Address& address,
            const Card& own)
      : settings_(settings),
        listener_(listen_at(address)),
        deadline_(Clock::now() + settings.timeout),
        cards_(membership.size) {
    cards_[0] = own.serialize();
  }

  std::vector<std::string> gather() {
    while (arrived_ < cards_.size() && Clock::now() < deadline_) {
      std::vector events{pollfd{listener_.get(), POLLIN, 0}};
      for (const FramedSocket& stranger : strangers_) events.push_back(stranger.event());
      wait_for(events, deadline_ - Clock::now());
      while (FileDescriptor socket = accept_from(listener_))
        strangers_.emplace_back(std::move(socket));
      strangers_.remove_if([this](FramedSocket& stranger) { return attend(stranger); });
    }
    // Closed before anyone is answered, so that the next communicator can meet at this address.
    listener_ = {};

    if (!fault_ && arrived_ < cards_.size()) {
      std::vector<int> missing;
      for (int rank = 0; rank < std::ssize(cards_); ++rank) {
        if (cards_[rank].empty()) missing.push_back(rank);
      }
      fault_.emplace(ErrorCode::timeout,
                     fmt::format("start-up timed out after {}: {} did not join",
                                 format_duration(settings_.timeout), name_ranks(missing, {})),
                     missing);
    }
    answer(fault_ ? encode_failure(*fault_) : encode({{"cards", cards_}}));
    if (fault_) throw Error(*fault_);
    return cards_;
  }

 private:
  /// Returns whether the connection is a stranger no longer.
  bool attend(FramedSocket& stranger) {
    const auto text = stranger.receive(kLongestRequest);
    if (!text) return !stranger.broken().empty();
    try {
      admit(Json::parse(*text));
      guests_.push_back(std::move(stranger));
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): not one of ours.
    }
    return true;
  }

  void admit(const Json& request) {
    const int version = request.at("ringway");
    const int rank = request.at("rank");
    const auto refuse = [&](const std::string& why) {
      if (fault_) return;
      fault_.emplace(ErrorCode::mismatch, fmt::format("start-up failed: rank {} {}", rank, why),
                     std::vector{rank});
      deadline_ = std::min(deadline_, Clock::now() + kLinger);
    };
    if (version != kProtocolVersion) {
      return refuse(fmt::format("speaks protocol version {}, not {}", version, kProtocolVersion));
    }
    const int size = request.at("size");
    const std::string settings = request.at("settings");
    const Card card = Card::parse(request.at("card").get<std::string>());
    if (size != std::ssize(cards_) || rank < 0 || rank >= size) {
      return refuse(fmt::format("(host {}) expects {} ranks, but the first expects {}", card.host,
                                size, cards_.size()));
    }
    if (!cards_[rank].empty()) {
      return refuse(fmt::format("joined twice, from host {} and from host {}",
                                Card::parse(cards_[rank]).host, card.host));
    }
    if (settings != settings_.shared_part()) {
      refuse(fmt::format("(host {}) has {}, but the first has {}", card.host, settings,
                         settings_.shared_part()));
    }
    cards_[rank] = card.serialize();
    ++arrived_;
  }

  /// A guest that has died meanwhile is found out by the first call that needs it.
  void answer(const std::string& reply) {
    const Deadline deadline = Clock::now() + settings_.timeout;
    for (; !guests_.empty(); guests_.pop_front()) {
      FramedSocket& guest = guests_.front();
      guest.send(reply);
      while (!guest.flush() && Clock::now() < deadline) {
        std::array events{guest.event()};
        wait_for(events, deadline - Clock::now());
      }
    }
  }

  const Settings& settings_;
  FileDescriptor listener_;
  Deadline deadline_;
  std::vector<std::string> cards_;
  std::size_t arrived_ = 1;
  std::list<FramedSocket> strangers_;
  std::list<FramedSocket> guests_;
  std::optional<Error> fault_;
};

/// Tries until rank 0 listens.
FileDescriptor reach_first_rank(const Membership& membership, Duration timeout) {
  const std::vector<Address> addresses = Address::resolve(membership.address);
  const Deadline deadline = Clock::now() + timeout;
  for (Duration pause = 1ms; Clock::now() < deadline;
       pause = std::min<Duration>(2 * pause, 100ms)) {
    for (const Address& address : addresses) {
      FileDescriptor socket = dial(address);
      std::array events{pollfd{socket.get(), POLLOUT, 0}};
      wait_for(events, std::min<Duration>(deadline - Clock::now(), 5s));
      // Dialling a free local port can connect a socket to itself.
      if (events[0].revents == POLLOUT && Address::local_end(socket).text() != address.text()) {
        return socket;
      }
    }
    std::this_thread::sleep_for(pause);
  }
  throw Error(ErrorCode::timeout,
              fmt::format("start-up timed out after {}: rank 0 does not listen at {}",
                          format_duration(timeout), membership.address),
              {0});
}

std::vector<std::string> visit(FramedSocket connection, const Membership& membership,
                               const Settings& settings, const Card& own) {
  connection.send(encode({{"ringway", kProtocolVersion},
                          {"rank", membership.rank},
                          {"size", membership.size},
                          {"settings", settings.shared_part()},
                          {"card", own.serialize()}}));
  // Later than rank 0's own deadline, because only rank 0 knows who is missing.
  const Deadline deadline = Clock::now() + settings.timeout + kLinger;
  const auto lost = [&](ErrorCode code, std::string_view why) {
    return Error(
        code,
        fmt::format("start-up failed: no answer from rank 0 at {}: {}", membership.address, why),
        {0});
  };
  while (Clock::now() < deadline) {
    connection.flush();
    if (const auto text = connection.receive(kLongestRequest * membership.size)) {
      const Json reply = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
      if (reply.contains("failure")) throw decode_failure(reply);
      if (!reply.contains("cards"))
        throw lost(ErrorCode::mismatch, "another program listens there");
      return reply.at("cards");
    }
    if (!connection.broken().empty()) throw lost(ErrorCode::peer_lost, connection.broken());
    std::array events{connection.event()};
    wait_for(events, deadline - Clock::now());
  }
  throw lost(ErrorCode::timeout, "timed out after " + format_duration(settings.timeout));
}

}  // namespace

Meeting meet(const Membership& membership, const Settings& settings) {
  membership.check();
  FileDescriptor connection;
  Address interface = Address::loopback();
  if (membership.rank > 0) {
    connection = reach_first_rank(membership, settings.timeout);
    interface = Address::local_end(connection);
  } else if (membership.size > 1) {
    interface = Address::resolve(membership.address).front();
  }

  // Rank 0 takes its port before the endpoint's is drawn, which might be the same.
  const FileDescriptor reserved =
      membership.rank == 0 && membership.size > 1 ? bind_to(interface) : FileDescriptor{};
  Meeting meeting{membership.rank, Endpoint(interface, settings.host), {}};
  const Card& own = meeting.endpoint.card;
  std::vector texts{own.serialize()};
  if (membership.rank > 0) {
    texts = visit(FramedSocket(std::move(connection)), membership, settings, own);
  } else if (membership.size > 1) {
    texts = Reception(membership, settings, interface, own).gather();
  }
  std::ranges::transform(texts, std::back_inserter(meeting.cards), Card::parse);
  return meeting;
}

}  // namespace ringway
