#include "federation/admission.hpp"

#include <algorithm>
#include <list>

#include <fmt/core.h>

namespace ringway::federation {
namespace {

/// Beyond one for each party, so that callers who stay silent cannot use up the descriptors.
constexpr std::size_t kSpareCallers = 64;

struct Caller {
  transport::FramedSocket link;
  std::string address;
};

class Admission {
 public:
  Admission(Server& server, const Log& log) : server_(server), log_(log) {}

  void accept(const os::FileDescriptor& listener, transport::TlsContext& tls) {
    for (std::size_t count = 0; count < kSpareCallers; ++count) {
      os::FileDescriptor socket = os::accept_from(listener);
      if (!socket) return;
      if (callers_.size() >= server_.absent().size() + kSpareCallers) callers_.pop_front();
      std::string address;
      try {
        address = os::Address::remote_end(socket).text();
      } catch (const Error&) {
        continue;  // It has hung up already.
      }
      os::keep_alive(socket);
      auto session = tls.accept(socket.get());
      callers_.push_back({transport::FramedSocket(std::move(socket), std::move(session)), address});
    }
  }

  void attend() {
    callers_.remove_if([&](Caller& caller) {
      const std::optional<std::string> hello = caller.link.receive(kKiB);
      if (hello) greet(caller, bootstrap::Json::parse(*hello, nullptr, false));
      if (!hello && !caller.link.broken().empty()) note_refusal(caller, caller.link.broken());
      return hello || !caller.link.broken().empty();
    });
  }

  [[nodiscard]] std::vector<os::PollEvent> events(const os::FileDescriptor& listener) const {
    std::vector<os::PollEvent> events{os::PollEvent::readable(listener.get())};
    for (const Caller& caller : callers_) events.push_back(caller.link.event());
    return events;
  }

 private:
  void greet(Caller& caller, const bootstrap::Json& hello) {
    const std::string name = caller.link.tls().peer_name();
    const auto found = std::ranges::find(server_.names(), name);
    const int rank = static_cast<int>(found - server_.names().begin());
    const std::vector<int> absent = server_.absent();
    const bootstrap::Json timeout =
        hello.is_object() ? hello.value("timeout_ms", bootstrap::Json()) : bootstrap::Json();

    std::string refusal;
    if (found == server_.names().end()) {
      refusal = fmt::format("the certificate's name, {}, is not that of a party",
                            bootstrap::encode(name));
    } else if (!timeout.is_number_unsigned() ||
               hello.value("protocol", bootstrap::Json()) != kProtocol) {
      refusal = fmt::format("'{}' speaks another version of the protocol", name);
    } else if (std::ranges::count(absent, rank) == 0) {
      refusal = fmt::format("'{}' has joined already", name);
    }
    if (!refusal.empty()) {
      caller.link.send(bootstrap::encode_failure(
          {ErrorCode::invalid_argument, "the coordinator refused this party: " + refusal}));
      return note_refusal(caller, refusal);
    }
    const std::uint64_t longest = milliseconds_of(server_.timeout());
    server_.seat(rank, std::move(caller.link),
                 std::chrono::milliseconds{std::clamp<std::uint64_t>(timeout, 1, longest)});
    log_(fmt::format("{} joined from {}", name_parties({&rank, 1}, server_.names()),
                     caller.address));
  }

  void note_refusal(const Caller& caller, const std::string& reason) const {
    log_(fmt::format("turned away {}: {}", caller.address, reason));
  }

  Server& server_;
  const Log& log_;
  std::list<Caller> callers_;
};

}  // namespace

void admit_parties(const os::FileDescriptor& listener, transport::TlsContext& tls, Server& server,
                   const Log& log) {
  Admission lobby(server, log);
  const Deadline deadline = Clock::now() + server.timeout();
  for (std::vector<int> announced;; server.sleep(deadline, lobby.events(listener))) {
    server.pump();
    const std::vector<int> absent_before = server.absent();
    lobby.accept(listener, tls);
    lobby.attend();
    const std::vector<int> absent = server.absent();
    if (absent.empty()) return server.begin();
    if (Clock::now() >= deadline) {
      throw server.blame(ErrorCode::timeout, absent,
                         "did not join within " + format_duration(server.timeout()));
    }
    // A party that gives up first can then say whom it waited for.
    if (std::exchange(announced, absent) == absent && absent_before == absent) continue;
    const std::string news = bootstrap::encode({{"absent", absent}, {"parties", server.names()}});
    for (int rank = 0; rank < server.size(); ++rank) {
      if (!std::ranges::binary_search(absent, rank)) server.send(rank, news);
    }
  }
}

}  // namespace ringway::federation
