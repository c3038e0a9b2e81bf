#include "federation/server.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace ringway::federation {
namespace {

using namespace std::chrono_literals;

/// A request, its first chunk, and an abort behind them.
constexpr std::size_t kReadAhead = 3;

}  // namespace

Server::Server(std::vector<std::string> names, Duration timeout)
    : names_(std::move(names)), timeout_(timeout), seats_(names_.size()) {}

DetailedError Server::blame(ErrorCode code, const std::vector<int>& ranks, std::string_view what,
                            const std::string& detail) const {
  return DetailedError({code, fmt::format("{} {}", name_parties(ranks, names_), what), ranks},
                       detail);
}

std::vector<int> Server::select(const std::function<bool(const ClientSlot&)>& test) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (test(seats_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> Server::absent() const { return select(&ClientSlot::is_gone); }

void Server::seat(int rank, transport::FramedSocket link, Duration its_timeout) {
  seats_[rank].link = std::move(link);
  seats_[rank].inbox.clear();
  seats_[rank].timeout = its_timeout;
}

void Server::begin() {
  for (const ClientSlot& seat : seats_) timeout_ = std::min(timeout_, seat.timeout);
  for (int rank = 0; rank < size(); ++rank) {
    send(rank,
         bootstrap::encode(
             {{"rank", rank}, {"parties", names_}, {"timeout_ms", milliseconds_of(timeout_)}}));
  }
}

bool Server::await_call() {
  const auto is_silent = [](const ClientSlot& seat) { return seat.inbox.empty(); };
  // Between calls nobody is kept waiting, so there is no deadline.
  for (pump(); std::ranges::all_of(seats_, is_silent); pump()) {
    if (std::ssize(absent()) == size()) return false;
    sleep(Clock::now() + 1h);
  }
  next_heartbeat_ = Clock::now() + heartbeat(timeout_);
  await(is_silent, "did not enter the call");
  return true;
}

std::string Server::take(int rank) {
  ClientSlot& sender = seats_[rank];
  if (sender.inbox.empty()) {
    await([&](const ClientSlot& seat) { return &seat == &sender && seat.inbox.empty(); },
          "did not send its data");
  }
  std::string message = std::move(sender.inbox.front());
  sender.inbox.pop_front();
  return message;
}

void Server::flush() {
  await([](const ClientSlot& seat) { return !seat.is_gone() && !seat.link.is_flushed(); },
        "did not take its result");
}

void Server::await(const std::function<bool(const ClientSlot&)>& holds_up,
                   std::string_view omission) {
  const Deadline deadline = Clock::now() + timeout_;
  for (pump(); std::ranges::any_of(seats_, holds_up); pump()) {
    const auto lost =
        select([&](const ClientSlot& seat) { return holds_up(seat) && seat.is_gone(); });
    if (!lost.empty()) {
      throw blame(ErrorCode::peer_lost, lost, "died or left while a call still needed it");
    }
    if (Clock::now() >= deadline) {
      throw blame(ErrorCode::timeout, select(holds_up),
                  fmt::format("{} within {}", omission, format_duration(timeout_)));
    }
    sleep(deadline);
  }
  if (Clock::now() < next_heartbeat_) return;
  next_heartbeat_ = Clock::now() + heartbeat(timeout_);
  for (ClientSlot& seat : seats_) seat.link.send(bootstrap::encode({{"alive", true}}));
}

void Server::pump() {
  if (is_aborted_) throw DetailedError({ErrorCode::aborted, "the coordinator aborted"});
  for (int rank = 0; rank < size(); ++rank) {
    ClientSlot& seat = seats_[rank];
    if (seat.is_gone()) continue;
    seat.link.flush();
    while (seat.inbox.size() < kReadAhead) {
      std::optional<std::string> message = seat.link.receive(kMaxMessageLength);
      if (!message) break;
      if (message->starts_with(R"({"abort":)")) {
        const bootstrap::Json reason = bootstrap::Json::parse(*message, nullptr, false);
        const bool is_text = reason.is_object() && reason["abort"].is_string();
        throw blame(ErrorCode::aborted, {rank}, "aborted",
                    is_text ? bootstrap::encode(reason["abort"]) : "");
      }
      seat.inbox.push_back(std::move(*message));
    }
  }
}

void Server::sleep(Deadline deadline, std::vector<os::PollEvent> other) {
  other.push_back(wakeup_.event());
  for (const ClientSlot& seat : seats_) {
    os::PollEvent event = seat.link.event();
    if (seat.inbox.size() >= kReadAhead) event = event.without_reading();
    if (event.is_active()) other.push_back(event);
  }
  os::wait_for(other, deadline - Clock::now());
}

void Server::fail(const Error& error) {
  wakeup_.clear();
  for (ClientSlot& seat : seats_) {
    seat.inbox.clear();
    if (!seat.is_gone()) seat.link.send(bootstrap::encode_failure(error));
  }
  // Closing with input unread would reset a connection, and might lose the message. A party leaves
  // once it has read it.
  for (const Deadline deadline = Clock::now() + 2s; Clock::now() < deadline; sleep(deadline)) {
    for (ClientSlot& seat : seats_) {
      if (seat.is_gone()) continue;
      seat.link.flush();
      while (seat.link.receive(kMaxMessageLength) && Clock::now() < deadline) {
      }
    }
    if (std::ssize(absent()) == size()) break;
  }
  seats_ = std::vector<ClientSlot>(size());
}

void Server::abort() {
  is_aborted_ = true;
  wakeup_.raise();
}

}  // namespace ringway::federation
