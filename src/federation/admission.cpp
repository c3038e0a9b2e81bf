#include "federation/admission.hpp"

#include <algorithm>
#include <list>

#include <fmt/core.h>

namespace ringway::federation {
namespace {

/// At most this many connections may be pending, beyond one for each absent party. The oldest is
/// then dropped, so that silent connections cannot use up the file descriptors.
constexpr std::size_t kSpareConnections = 64;

/// A connection that has been accepted, but whose first message has not arrived.
struct PendingConnection {
  transport::FramedSocket connection;
  std::string address;
};

class Admission {
 public:
  Admission(Server& server, const Log& log)
      : server_(server), log_(log), never_joined_(server.absent()) {}

  /// Returns the parties that hold up the start. A party that joined and left again is not among
  /// them while another party has never joined, because it may only have given up waiting.
  [[nodiscard]] std::vector<int> awaited() const {
    return never_joined_.empty() ? server_.absent() : never_joined_;
  }

  void accept(const os::FileDescriptor& listener, transport::TlsContext& tls) {
    for (std::size_t count = 0; count < kSpareConnections; ++count) {
      os::FileDescriptor socket = os::accept_from(listener);
      if (!socket) return;
      if (pending_.size() >= server_.absent().size() + kSpareConnections) pending_.pop_front();
      std::string address;
      try {
        address = os::Address::remote_end(socket).text();
      } catch (const Error&) {
        continue;  // The other end has already closed the connection.
      }
      os::keep_alive(socket);
      auto session = tls.accept(socket.get());
      pending_.push_back({transport::FramedSocket(std::move(socket), std::move(session)), address});
    }
  }

  void read_hellos() {
    pending_.remove_if([&](PendingConnection& pending) {
      const std::optional<std::string> hello = pending.connection.receive(kKiB);
      if (hello) admit(pending, bootstrap::Json::parse(*hello, nullptr, false));
      if (!hello && !pending.connection.broken().empty())
        log_refusal(pending, pending.connection.broken());
      return hello || !pending.connection.broken().empty();
    });
  }

  [[nodiscard]] std::vector<os::PollEvent> events(const os::FileDescriptor& listener) const {
    std::vector<os::PollEvent> events{os::PollEvent::readable(listener.get())};
    for (const PendingConnection& pending : pending_) events.push_back(pending.connection.event());
    return events;
  }

 private:
  void admit(PendingConnection& pending, const bootstrap::Json& hello) {
    const std::string name = pending.connection.tls().peer_name();
    const auto found = std::ranges::find(server_.names(), name);
    const int rank = static_cast<int>(found - server_.names().begin());
    const std::vector<int> absent = server_.absent();
    const bootstrap::Json timeout =
        hello.is_object() ? hello.value("timeout_ms", bootstrap::Json()) : bootstrap::Json();

    std::string refusal;
    if (found == server_.names().end()) {
      refusal = fmt::format("the certificate's name, {}, is not in the list of parties",
                            bootstrap::encode(name));
    } else if (!timeout.is_number_unsigned() ||
               hello.value("protocol", bootstrap::Json()) != kProtocol) {
      refusal = fmt::format("'{}' uses a different version of the protocol", name);
    } else if (std::ranges::count(absent, rank) == 0) {
      refusal = fmt::format("'{}' has already joined", name);
    }
    if (!refusal.empty()) {
      pending.connection.send(bootstrap::encode_failure(
          {ErrorCode::invalid_argument, "the coordinator refused this party: " + refusal}));
      return log_refusal(pending, refusal);
    }
    const std::uint64_t longest = milliseconds_of(server_.timeout());
    server_.add_party(rank, std::move(pending.connection),
                      std::chrono::milliseconds{std::clamp<std::uint64_t>(timeout, 1, longest)});
    std::erase(never_joined_, rank);
    log_(fmt::format("{} joined from {}", name_parties({&rank, 1}, server_.names()),
                     pending.address));
  }

  void log_refusal(const PendingConnection& pending, const std::string& reason) const {
    log_(fmt::format("refused the connection from {}: {}", pending.address, reason));
  }

  Server& server_;
  const Log& log_;
  std::vector<int> never_joined_;
  std::list<PendingConnection> pending_;
};

}  // namespace

void admit_parties(const os::FileDescriptor& listener, transport::TlsContext& tls, Server& server,
                   const Log& log) {
  Admission admission(server, log);
  const Deadline deadline = Clock::now() + server.timeout();
  for (std::vector<int> announced;; server.sleep(deadline, admission.events(listener))) {
    server.poll_connections();
    const std::vector<int> absent_before = server.absent();
    admission.accept(listener, tls);
    admission.read_hellos();
    const std::vector<int> absent = server.absent();
    if (absent.empty()) return server.start_job();
    if (Clock::now() >= deadline) {
      throw server.blame(ErrorCode::timeout, admission.awaited(),
                         "did not join within " + format_duration(server.timeout()));
    }
    // Each change is sent to the parties, so that a party that times out can name the absent ones.
    if (std::exchange(announced, absent) == absent && absent_before == absent) continue;
    const std::string status =
        bootstrap::encode({{"absent", admission.awaited()}, {"parties", server.names()}});
    for (int rank = 0; rank < server.size(); ++rank) {
      if (!std::ranges::binary_search(absent, rank)) server.send(rank, status);
    }
  }
}

}  // namespace ringway::federation
