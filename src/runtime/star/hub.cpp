#include "runtime/star/hub.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace ringway::star {
namespace {

using namespace std::chrono_literals;

/// A request, its first chunk, and an abort behind them.
constexpr std::size_t kReadAhead = 3;

}  // namespace

Hub::Hub(std::vector<std::string> names, Duration timeout)
    : names_(std::move(names)), timeout_(timeout), seats_(names_.size()) {}

Fault Hub::blame(ErrorCode code, const std::vector<int>& ranks, std::string_view what,
                 const std::string& detail) const {
  return Fault({code, fmt::format("{} {}", name_parties(ranks, names_), what), ranks}, detail);
}

std::vector<int> Hub::select(const std::function<bool(const Seat&)>& test) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (test(seats_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> Hub::absent() const { return select(&Seat::is_gone); }

void Hub::seat(int rank, FramedSocket link, Duration its_timeout) {
  seats_[rank].link = std::move(link);
  seats_[rank].inbox.clear();
  seats_[rank].timeout = its_timeout;
}

void Hub::begin() {
  for (const Seat& seat : seats_) timeout_ = std::min(timeout_, seat.timeout);
  for (int rank = 0; rank < size(); ++rank) {
    send(rank,
         encode({{"rank", rank}, {"parties", names_}, {"timeout_ms", milliseconds_of(timeout_)}}));
  }
}

bool Hub::await_call() {
  const auto is_silent = [](const Seat& seat) { return seat.inbox.empty(); };
  // Between calls nobody is kept waiting, so there is no deadline.
  for (pump(); std::ranges::all_of(seats_, is_silent); pump()) {
    if (std::ssize(absent()) == size()) return false;
    sleep(Clock::now() + 1h);
  }
  next_heartbeat_ = Clock::now() + heartbeat(timeout_);
  await(is_silent, "did not enter the call");
  return true;
}

std::string Hub::take(int rank) {
  Seat& sender = seats_[rank];
  if (sender.inbox.empty()) {
    await([&](const Seat& seat) { return &seat == &sender && seat.inbox.empty(); },
          "did not send its data");
  }
  std::string message = std::move(sender.inbox.front());
  sender.inbox.pop_front();
  return message;
}

void Hub::flush() {
  await([](const Seat& seat) { return !seat.is_gone() && !seat.link.is_flushed(); },
        "did not take its result");
}

void Hub::await(const std::function<bool(const Seat&)>& holds_up, std::string_view omission) {
  const Deadline deadline = Clock::now() + timeout_;
  for (pump(); std::ranges::any_of(seats_, holds_up); pump()) {
    const auto lost = select([&](const Seat& seat) { return holds_up(seat) && seat.is_gone(); });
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
  for (Seat& seat : seats_) seat.link.send(encode({{"alive", true}}));
}

void Hub::pump() {
  if (is_aborted_) throw Fault({ErrorCode::aborted, "the coordinator aborted"});
  for (int rank = 0; rank < size(); ++rank) {
    Seat& seat = seats_[rank];
    if (seat.is_gone()) continue;
    seat.link.flush();
    while (seat.inbox.size() < kReadAhead) {
      std::optional<std::string> message = seat.link.receive(kLongestMessage);
      if (!message) break;
      if (message->starts_with(R"({"abort":)")) {
        const Json reason = Json::parse(*message, nullptr, false);
        const bool is_text = reason.is_object() && reason["abort"].is_string();
        throw blame(ErrorCode::aborted, {rank}, "aborted", is_text ? encode(reason["abort"]) : "");
      }
      seat.inbox.push_back(std::move(*message));
    }
  }
}

void Hub::sleep(Deadline deadline, std::vector<pollfd> other) {
  other.push_back(alarm_.event());
  for (const Seat& seat : seats_) {
    pollfd event = seat.link.event();
    if (seat.inbox.size() >= kReadAhead) event.events &= ~POLLIN;
    if (event.events != 0) other.push_back(event);
  }
  wait_for(other, deadline - Clock::now());
}

void Hub::fail(const Error& error) {
  alarm_.clear();
  for (Seat& seat : seats_) {
    seat.inbox.clear();
    if (!seat.is_gone()) seat.link.send(encode_failure(error));
  }
  // Closing with input unread would reset a connection, and might lose the message. A party leaves
  // once it has read it.
  for (const Deadline deadline = Clock::now() + 2s; Clock::now() < deadline; sleep(deadline)) {
    for (Seat& seat : seats_) {
      if (seat.is_gone()) continue;
      seat.link.flush();
      while (seat.link.receive(kLongestMessage) && Clock::now() < deadline) {
      }
    }
    if (std::ssize(absent()) == size()) break;
  }
  seats_ = std::vector<Seat>(size());
}

void Hub::abort() {
  is_aborted_ = true;
  alarm_.raise();
}

}  // namespace ringway::star
