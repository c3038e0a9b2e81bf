#include "federation/client.hpp"

#include "base/errors.hpp"
#include "bootstrap/membership.hpp"

namespace ringway::federation {
namespace {

using namespace std::chrono_literals;

/// The coordinator knows whom to blame, so its verdict gets time to arrive.
constexpr Duration kVerdictTime = 2s;

/// The coordinator may start later than a party.
os::FileDescriptor reach(const std::string& address, Deadline deadline) {
  const std::vector<os::Address> candidates =
      os::Address::resolve(os::HostAndPort::parse_whole(address));
  std::string cause;
  os::FileDescriptor reached = os::keep_trying(deadline, [&](Duration patience) {
    for (const os::Address& candidate : candidates) {
      os::FileDescriptor socket = os::start_connect(candidate);
      cause = os::await_connection(socket, patience);
      if (cause.empty()) return socket;
    }
    return os::FileDescriptor();
  });
  if (reached) return reached;
  throw Error(ErrorCode::timeout,
              fmt::format("cannot reach the coordinator at {}: {}", address, cause));
}

bootstrap::Json decode(const std::string& message) {
  bootstrap::Json decoded = bootstrap::Json::parse(message);
  if (decoded.contains("failure")) throw bootstrap::decode_failure(decoded);
  return decoded;
}

}  // namespace

Client::Client(const bootstrap::Settings& settings)
    : address_(settings.coordinator), timeout_(settings.timeout) {
  const auto tls = transport::TlsContext::load(settings.credentials);
  const Deadline deadline = Clock::now() + timeout_;
  os::FileDescriptor socket = reach(address_, deadline);
  os::keep_alive(socket);
  auto session = tls->connect(socket.get(), os::HostAndPort::parse(address_).host);
  link_ = transport::FramedSocket(std::move(socket), std::move(session));
  try {
    join(std::max(deadline, Clock::now() + kVerdictTime));
  } catch (const bootstrap::Json::exception&) {
    throw Error(ErrorCode::mismatch, address_ + " does not speak a coordinator's protocol");
  }
}

void Client::join(Deadline deadline) {
  link_.send(
      bootstrap::encode({{"protocol", kProtocol}, {"timeout_ms", milliseconds_of(timeout_)}}));
  std::vector<int> absent;
  for (;; wait(deadline)) {
    link_.flush();
    while (const auto message = link_.receive(kMaxMessageLength)) {
      const bootstrap::Json news = decode(*message);
      news.at("parties").get_to(parties_);
      if (news.contains("rank")) {
        rank_ = news.at("rank");
        bootstrap::check_rank(rank_, static_cast<int>(parties_.size()));
        timeout_ = std::chrono::milliseconds{news.at("timeout_ms").get<std::int64_t>()};
        return;
      }
      news.at("absent").get_to(absent);
      for (const int rank : absent) bootstrap::check_rank(rank, static_cast<int>(parties_.size()));
    }
    if (!link_.broken().empty()) {
      throw Error(ErrorCode::peer_lost,
                  fmt::format("cannot join the coordinator at {}: {}", address_, link_.broken()));
    }
    if (Clock::now() < deadline) continue;
    throw Error(ErrorCode::timeout,
                fmt::format("start-up timed out after {}: {}", format_duration(timeout_),
                            absent.empty() ? "the coordinator did not answer"
                                           : name_parties(absent, parties_) + " did not join"),
                absent);
  }
}

void Client::exchange(bootstrap::Json request, ByteView input,
                      const std::function<void(ByteView)>& take) {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
  try {
    request["bytes"] = input.size();
    link_.send(bootstrap::encode(request));
    return converse(input, take);
  } catch (const Error& error) {
    failure_ = error;
  } catch (const std::exception& error) {
    failure_ = Error(ErrorCode::system, fmt::format("a call failed: {}", error.what()));
  }
  // Leaving is what tells the others, unless an abort is about to.
  if (!is_aborting_) link_ = transport::FramedSocket(os::FileDescriptor());
  throw Error(*failure_);
}

void Client::converse(ByteView input, const std::function<void(ByteView)>& take) {
  const Duration patience = timeout_ + heartbeat(timeout_) + kVerdictTime;
  Deadline deadline = Clock::now() + patience;
  std::size_t sent = 0;
  for (bool may_go = false; !is_aborting_;) {
    const bool sends = link_.flush() && sent < input.size() && (sent == 0 || may_go);
    if (sends) {
      const ByteView chunk = chunk_at(input, sent);
      link_.send(encode_chunk(chunk));
      sent += chunk.size();
    }
    if (const auto message = link_.receive(kMaxMessageLength)) {
      deadline = Clock::now() + patience;
      if (is_chunk(*message)) {
        take(chunk_of(*message));
        continue;
      }
      const bootstrap::Json news = decode(*message);
      if (news.contains("done")) return;
      may_go = may_go || news.contains("go");
    } else if (!link_.broken().empty()) {
      throw Error(ErrorCode::peer_lost,
                  fmt::format("the coordinator at {} is lost ({})", address_, link_.broken()));
    } else if (Clock::now() >= deadline) {
      throw Error(ErrorCode::timeout, fmt::format("the coordinator at {} did not answer within {}",
                                                  address_, format_duration(timeout_)));
    } else if (!sends) {
      wait(deadline);
    }
  }
  throw aborted();
}

void Client::abort(std::string_view reason) {
  is_aborting_ = true;
  wakeup_.raise();
  const std::scoped_lock lock(mutex_);
  wakeup_.clear();
  if (!failure_) failure_ = aborted();
  if (!link_.socket()) return;
  link_.send(bootstrap::encode({{"abort", reason.substr(0, kKiB)}}));
  // Closing with input unread would reset the connection, and might lose the message.
  for (const Deadline deadline = Clock::now() + kVerdictTime;
       link_.broken().empty() && Clock::now() < deadline;) {
    link_.flush();
    if (const auto message = link_.receive(kMaxMessageLength)) {
      if (!is_chunk(*message) &&
          bootstrap::Json::parse(*message, nullptr, false).contains("failure"))
        break;
    } else if (link_.broken().empty()) {
      wait(deadline);
    }
  }
  link_ = transport::FramedSocket(os::FileDescriptor());
}

void Client::wait(Deadline deadline) {
  std::array events{link_.event(), wakeup_.event()};
  (is_aborting_ ? os::wait_for : os::wait_interruptibly)(events, deadline - Clock::now());
}

Error Client::aborted() const {
  return {ErrorCode::aborted, name_parties({&rank_, 1}, parties_) + " aborted", {rank_}};
}

}  // namespace ringway::federation
