#include "runtime/control.hpp"

#include <algorithm>

#include "base/thread.hpp"
#include "runtime/messages.hpp"

namespace ringway {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLongestGreeting = kKiB;
constexpr std::size_t kLongestMessage = kMiB;
/// Longer than a waiting rank stays silent, its own survey included.
constexpr Duration kStillWaiting = std::chrono::milliseconds{700};

}  // namespace

Control::Control(int rank, std::span<const Card> cards, FileDescriptor listener, const CallLog& log)
    : rank_(rank), cards_(cards), log_(log), listener_(std::move(listener)), peers_(cards.size()) {
  if (cards.size() > 1) thread_ = start_thread("ringway-service", [this] { serve(); });
}

Control::~Control() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  alarm_.raise();
  thread_.join();
}

const Error& Control::fail(const Error& error) {
  std::unique_lock lock(mutex_);
  record(error);
  changed_.wait_for(lock, 300ms, [this] {
    return std::ranges::all_of(connections_, [](Connection& each) { return each.socket.flush(); });
  });
  return failure();
}

void Control::ask(int peer, std::uint32_t sequence) {
  const std::scoped_lock lock(mutex_);
  tell(peer, encode({{"ask", sequence}}));
}

Control::News Control::news_of(int peer) const {
  const std::scoped_lock lock(mutex_);
  return peers_[peer].news;
}

void Control::note_stage(std::uint32_t sequence, Stage stage) {
  const std::scoped_lock lock(mutex_);
  stages_[sequence] = stage;
  if (stage == Stage::done) stages_.erase(sequence);
}

Control::Answer Control::own_answer(std::uint32_t sequence) const {
  const std::scoped_lock lock(mutex_);
  return answer_for(sequence);
}

Control::Answer Control::answer_for(std::uint32_t sequence) const {
  return {.sequence = sequence,
          .entered = log_.has_entered(sequence),
          .signature = log_.find(sequence),
          .waits = Clock::now() - waited_at_.load() < kStillWaiting,
          .stage = stages_.contains(sequence) ? stages_.at(sequence) : Stage::done};
}

FileDescriptor Control::data_connection(int peer, Duration longest) {
  std::unique_lock lock(mutex_);
  want_data(peer);
  changed_.wait_for(lock, longest, [&] { return peers_[peer].data || has_failed(); });
  return std::move(peers_[peer].data);
}

/// The lower rank always dials, so that two ranks never make two connections.
void Control::want_data(int peer) {
  if (std::exchange(peers_[peer].data_wanted, true)) return;
  if (rank_ < peer) {
    open(peer, /*for_data=*/true);
  } else {
    tell(peer, encode({{"dial", true}}));
  }
}

/// Each rank passes the failure on to those a power of two away, which reaches all in a few hops
/// and around any few that are dead.
void Control::record(const Error& error) {
  if (failure_) return;
  failure_ = error;
  failed_.store(true, std::memory_order_release);
  changed_.notify_all();
  const std::string text = encode_failure(error);
  const int size = static_cast<int>(cards_.size());
  try {
    for (int distance = 1; distance < size; distance *= 2) {
      tell((rank_ + distance) % size, text);
      tell((rank_ + size - distance) % size, text);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): out of sockets; peers will ask.
  }
}

void Control::tell(int peer, const std::string& text) {
  Peer& entry = peers_[peer];
  if (!entry.news.gone.empty()) return;
  if (entry.control == nullptr) entry.control = &open(peer, /*for_data=*/false);
  entry.control->socket.send(text);
  alarm_.raise();
}

Control::Connection& Control::open(int peer, bool for_data) {
  FramedSocket socket(dial(Address::resolve(cards_[peer].address).front()));
  socket.send(encode({{"job", cards_[0].random}, {"from", rank_}, {"data", for_data}}));
  connections_.push_back({std::move(socket), peer, for_data});
  alarm_.raise();
  return connections_.back();
}

void Control::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    try {
      std::vector events{alarm_.event(), pollfd{listener_.get(), POLLIN, 0}};
      for (const Connection& each : connections_) events.push_back(each.socket.event());
      lock.unlock();
      wait_for(events, 1h);
      lock.lock();
      alarm_.clear();
      while (listener_) {
        FileDescriptor socket = accept_from(listener_);
        if (!socket) break;
        connections_.push_back({FramedSocket(std::move(socket))});
      }
      for (auto each = connections_.begin(); each != connections_.end();) {
        each = attend(*each) ? std::next(each) : connections_.erase(each);
      }
    } catch (const std::exception& error) {
      if (!lock) lock.lock();
      listener_ = {};
      const std::vector me{rank_};
      record({ErrorCode::system, name_ranks(me, cards_) + " failed: " + error.what(), me});
    }
    changed_.notify_all();
  }
}

/// Returns whether the connection still needs attention.
bool Control::attend(Connection& connection) {
  FramedSocket& socket = connection.socket;
  const bool flushed = socket.flush();
  bool garbled = false;
  try {
    while (!connection.for_data) {
      const auto text = socket.receive(connection.peer < 0 ? kLongestGreeting : kLongestMessage);
      if (!text) break;
      connection.peer < 0 ? greet(connection, *text) : obey(connection, *text);
      if (connection.peer < 0) return false;
    }
  } catch (const Json::exception&) {
    garbled = true;
  }

  if (garbled || !socket.broken().empty()) {
    if (connection.peer < 0) return false;
    Peer& peer = peers_[connection.peer];
    peer.news.gone = garbled ? "Garbled message" : socket.broken();
    if (peer.control == &connection) peer.control = nullptr;
    return false;
  }
  if (!connection.for_data || !flushed) return true;
  peers_[connection.peer].data = socket.release();
  return false;
}

void Control::greet(Connection& connection, const std::string& text) {
  const Json greeting = Json::parse(text);
  const int from = greeting.at("from");
  if (greeting.at("job") != cards_[0].random || from < 0 || from >= std::ssize(cards_)) return;
  connection.for_data = greeting.at("data");
  connection.peer = from;
  Peer& peer = peers_[from];
  if (connection.for_data) {
    peer.data_wanted = true;
  } else if (peer.control == nullptr) {
    peer.control = &connection;
  }
}

void Control::obey(Connection& connection, const std::string& text) {
  const Json message = Json::parse(text);
  if (message.contains("failure")) {
    record(decode_failure(message));
  } else if (message.contains("dial")) {
    want_data(connection.peer);
  } else if (message.contains("ask")) {
    if (failure_) return connection.socket.send(encode_failure(*failure_));
    const Answer own = answer_for(message.at("ask"));
    Json answer{{"answer", own.sequence},
                {"entered", own.entered},
                {"waits", own.waits},
                {"stage", own.stage}};
    if (own.signature) answer["signature"] = std::bit_cast<SignatureWords>(*own.signature);
    connection.socket.send(encode(answer));
  } else {
    Answer answer{message.at("answer"), message.at("entered"), std::nullopt, message.at("waits"),
                  message.at("stage")};
    if (message.contains("signature")) {
      answer.signature = std::bit_cast<Signature>(message.at("signature").get<SignatureWords>());
    }
    peers_[connection.peer].news.answer = answer;
  }
}

}  // namespace ringway
