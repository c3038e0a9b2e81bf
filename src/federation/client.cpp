#include "federation/client.hpp"

#include "base/errors.hpp"
#include "bootstrap/membership.hpp"

namespace ringway::federation {
namespace {

using namespace std::chrono_literals;

/// Only the coordinator knows which party is at fault, so a party waits this much longer for its
/// failure message.
constexpr Duration kFailureGrace = 2s;

/// Retries until the deadline, because the coordinator may start later than a party.
os::FileDescriptor connect_to_coordinator(const std::string& address, Deadline deadline) {
  const std::vector<os::Address> candidates =
      os::Address::resolve(os::HostAndPort::parse_whole(address));
  std::string cause;
  os::FileDescriptor connected = os::keep_trying(deadline, [&](Duration time_limit) {
    for (const os::Address& candidate : candidates) {
      os::FileDescriptor socket = os::start_connect(candidate);
      cause = os::await_connection(socket, time_limit);
      if (cause.empty()) return socket;
    }
    return os::FileDescriptor();
  });
  if (connected) return connected;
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
  os::FileDescriptor socket = connect_to_coordinator(address_, deadline);
  auto session = tls->connect(socket.get(), os::HostAndPort::parse(address_).host);
  connection_ = transport::FramedSocket(std::move(socket), std::move(session));
  connection_.watch_host(settings.host_timeout);
  try {
    join(std::max(deadline, Clock::now() + kFailureGrace));
  } catch (const bootstrap::Json::exception&) {
    throw Error(ErrorCode::mismatch,
                address_ + " does not use the protocol of a Ringway coordinator");
  }
}

void Client::join(Deadline deadline) {
  connection_.send(
      bootstrap::encode({{"protocol", kProtocol}, {"timeout_ms", milliseconds_of(timeout_)}}));
  std::vector<int> absent;
  for (;; wait(deadline)) {
    connection_.flush();
    while (const auto message = connection_.receive(kMaxMessageLength)) {
      const bootstrap::Json fields = decode(*message);
      fields.at("parties").get_to(parties_);
      if (fields.contains("rank")) {
        rank_ = fields.at("rank");
        bootstrap::check_rank(rank_, static_cast<int>(parties_.size()));
        timeout_ = std::chrono::milliseconds{fields.at("timeout_ms").get<std::int64_t>()};
        return;
      }
      fields.at("absent").get_to(absent);
      for (const int rank : absent) bootstrap::check_rank(rank, static_cast<int>(parties_.size()));
    }
    if (!connection_.broken().empty()) {
      throw Error(ErrorCode::peer_lost, fmt::format("cannot join the coordinator at {}: {}",
                                                    address_, connection_.broken()));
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
                      const std::function<void(ByteView)>& consume) {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
  try {
    request["bytes"] = input.size();
    connection_.send(bootstrap::encode(request));
    return transfer(input, consume);
  } catch (const Error& error) {
    failure_ = error;
  } catch (const std::exception& error) {
    failure_ = Error(ErrorCode::system, fmt::format("a call failed: {}", error.what()));
  }
  // Closing the connection tells the coordinator. If `abort` is running, it needs the connection.
  if (!is_aborting_) connection_ = transport::FramedSocket(os::FileDescriptor());
  throw Error(*failure_);
}

void Client::transfer(ByteView input, const std::function<void(ByteView)>& consume) {
  const Duration time_limit = timeout_ + heartbeat_interval(timeout_) + kFailureGrace;
  Deadline deadline = Clock::now() + time_limit;
  std::size_t sent = 0;
  for (bool may_go = false; !is_aborting_;) {
    const bool sends = connection_.flush() && sent < input.size() && (sent == 0 || may_go);
    if (sends) {
      const ByteView chunk = chunk_at(input, sent);
      connection_.send(encode_chunk(chunk));
      sent += chunk.size();
    }
    if (const auto message = connection_.receive(kMaxMessageLength)) {
      deadline = Clock::now() + time_limit;
      if (is_chunk(*message)) {
        consume(chunk_of(*message));
        continue;
      }
      const bootstrap::Json fields = decode(*message);
      if (fields.contains("done")) return;
      may_go = may_go || fields.contains("go");
    } else if (!connection_.broken().empty()) {
      throw Error(ErrorCode::peer_lost,
                  fmt::format("the connection to the coordinator at {} was lost ({})", address_,
                              connection_.broken()));
    } else if (Clock::now() >= deadline) {
      throw Error(ErrorCode::timeout, fmt::format("the coordinator at {} did not answer within {}",
                                                  address_, format_duration(timeout_)));
    } else if (!sends) {
      wait(deadline);
    }
  }
  throw abort_error();
}

void Client::abort(std::string_view reason) {
  is_aborting_ = true;
  wakeup_.raise();
  const std::scoped_lock lock(mutex_);
  wakeup_.clear();
  if (!failure_) failure_ = abort_error();
  if (!connection_.socket()) return;
  connection_.send(bootstrap::encode({{"abort", reason.substr(0, kKiB)}}));
  // Closing with input unread would reset the connection, and might lose the message.
  for (const Deadline deadline = Clock::now() + kFailureGrace;
       connection_.broken().empty() && Clock::now() < deadline;) {
    connection_.flush();
    if (const auto message = connection_.receive(kMaxMessageLength)) {
      if (!is_chunk(*message) &&
          bootstrap::Json::parse(*message, nullptr, false).contains("failure"))
        break;
    } else if (connection_.broken().empty()) {
      wait(deadline);
    }
  }
  connection_ = transport::FramedSocket(os::FileDescriptor());
}

void Client::wait(Deadline deadline) {
  std::array events{connection_.event(), wakeup_.event()};
  (is_aborting_ ? os::wait_for : os::wait_interruptibly)(
      events, std::min(deadline - Clock::now(), os::SilenceTimer::kInterval));
  connection_.check_host();
}

Error Client::abort_error() const {
  return {ErrorCode::aborted, name_parties({&rank_, 1}, parties_) + " aborted", {rank_}};
}

}  // namespace ringway::federation
