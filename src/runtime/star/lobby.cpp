#include "runtime/star/lobby.hpp"

#include <algorithm>
#include <list>

#include <fmt/core.h>

namespace ringway::star {
namespace {

/// Beyond one for each party, so that callers who stay silent cannot use up the descriptors.
constexpr std::size_t kSpareCallers = 64;

struct Caller {
  FramedSocket link;
  std::string address;
};

class Lobby {
 public:
  Lobby(Hub& hub, const Log& log) : hub_(hub), log_(log) {}

  void accept(const FileDescriptor& listener, TlsContext& tls) {
    for (std::size_t count = 0; count < kSpareCallers; ++count) {
      FileDescriptor socket = accept_from(listener);
      if (!socket) return;
      if (callers_.size() >= hub_.absent().size() + kSpareCallers) callers_.pop_front();
      std::string address;
      try {
        address = Address::remote_end(socket).text();
      } catch (const Error&) {
        continue;  // It has hung up already.
      }
      keep_alive(socket);
      auto session = tls.accept(socket.get());
      callers_.push_back({FramedSocket(std::move(socket), std::move(session)), address});
    }
  }

  void attend() {
    callers_.remove_if([&](Caller& caller) {
      const std::optional<std::string> hello = caller.link.receive(kKiB);
      if (hello) greet(caller, Json::parse(*hello, nullptr, false));
      if (!hello && !caller.link.broken().empty()) note_refusal(caller, caller.link.broken());
      return hello || !caller.link.broken().empty();
    });
  }

  [[nodiscard]] std::vector<pollfd> events(const FileDescriptor& listener) const {
    std::vector<pollfd> events{{listener.get(), POLLIN, 0}};
    for (const Caller& caller : callers_) events.push_back(caller.link.event());
    return events;
  }

 private:
  void greet(Caller& caller, const Json& hello) {
    const std::string name = caller.link.tls().peer_name();
    const auto found = std::ranges::find(hub_.names(), name);
    const int rank = static_cast<int>(found - hub_.names().begin());
    const std::vector<int> absent = hub_.absent();
    const Json timeout = hello.is_object() ? hello.value("timeout_ms", Json()) : Json();

    std::string refusal;
    if (found == hub_.names().end()) {
      refusal = fmt::format("the certificate's name, {}, is not that of a party", encode(name));
    } else if (!timeout.is_number_unsigned() || hello.value("protocol", Json()) != kProtocol) {
      refusal = fmt::format("'{}' speaks another version of the protocol", name);
    } else if (std::ranges::count(absent, rank) == 0) {
      refusal = fmt::format("'{}' has joined already", name);
    }
    if (!refusal.empty()) {
      caller.link.send(encode_failure(
          {ErrorCode::invalid_argument, "the coordinator refused this party: " + refusal}));
      return note_refusal(caller, refusal);
    }
    const std::uint64_t longest = milliseconds_of(hub_.timeout());
    hub_.seat(rank, std::move(caller.link),
              std::chrono::milliseconds{std::clamp<std::uint64_t>(timeout, 1, longest)});
    log_(fmt::format("{} joined from {}", name_parties({&rank, 1}, hub_.names()), caller.address));
  }

  void note_refusal(const Caller& caller, const std::string& reason) const {
    log_(fmt::format("turned away {}: {}", caller.address, reason));
  }

  Hub& hub_;
  const Log& log_;
  std::list<Caller> callers_;
};

}  // namespace

void admit_parties(const FileDescriptor& listener, TlsContext& tls, Hub& hub, const Log& log) {
  Lobby lobby(hub, log);
  const Deadline deadline = Clock::now() + hub.timeout();
  for (std::vector<int> announced;; hub.sleep(deadline, lobby.events(listener))) {
    hub.pump();
    const std::vector<int> absent_before = hub.absent();
    lobby.accept(listener, tls);
    lobby.attend();
    const std::vector<int> absent = hub.absent();
    if (absent.empty()) return hub.begin();
    if (Clock::now() >= deadline) {
      throw hub.blame(ErrorCode::timeout, absent,
                      "did not join within " + format_duration(hub.timeout()));
    }
    // A party that gives up first can then say whom it waited for.
    if (std::exchange(announced, absent) == absent && absent_before == absent) continue;
    const std::string news = encode({{"absent", absent}, {"parties", hub.names()}});
    for (int rank = 0; rank < hub.size(); ++rank) {
      if (!std::ranges::binary_search(absent, rank)) hub.send(rank, news);
    }
  }
}

}  // namespace ringway::star
